def tlog_record(stamp_s, packet):
    return round(stamp_s * 1e6).to_bytes(8, "big") + packet
