import os
import socket

import pytest
from support.ports import free_port

from navblip_ros.autopilot.address import Address, parse_address
from navblip_ros.autopilot.link import open_link
from navblip_ros.autopilot.settings import AutopilotSettings
from navblip_ros.errors import InputError


def carries(sender, receiver, text):
    for _ in range(500):
        sender.read(0.0)
        sender.write(text)
        if text in receiver.read(0.02):
            return True
    return False


@pytest.mark.parametrize(
    ("url", "address"),
    [
        (AutopilotSettings().fcu_url, Address("udp", ("127.0.0.1", 14540))),
        (" UDP:0.0.0.0:14550 ", Address("udp", ("0.0.0.0", 14550))),
        ("udp://:14540", Address("udp", ("", 14540))),
        ("udp://:14540@", Address("udp", ("", 14540))),
        ("udp://:14540@localhost:14557", Address("udp", ("", 14540), ("localhost", 14557))),
        ("udpout://fcu.local:14580", Address("udp", remote=("fcu.local", 14580))),
        ("tcp:127.0.0.1:5762", Address("tcp", remote=("127.0.0.1", 5762))),
        ("tcp://localhost", Address("tcp", remote=("localhost", 5760))),
        ("tcp-l://:5000", Address("tcp", local=("", 5000))),
        ("/dev/ttyTHS1:921600", Address("serial", device="/dev/ttyTHS1", baud=921600)),
        ("/dev/ttyUSB0,115200", Address("serial", device="/dev/ttyUSB0", baud=115200)),
        ("serial:///dev/ttyACM0", Address("serial", device="/dev/ttyACM0")),
        ("serial-hwfc:///dev/a:9600", Address("serial", None, None, "/dev/a", 9600, True)),
        ("/dev/by-path/usb-0:1:1.0", Address("serial", device="/dev/by-path/usb-0:1:1.0")),
        ("", Address("none")),
    ],
)
def test_reads_the_usual_spellings(url, address):
    assert parse_address(url) == address


@pytest.mark.parametrize(
    "url",
    [
        "14540",
        "udp:14540",
        "udpin:host",
        "udp://:99999",
        "ftp://a:1",
        "/dev/a:5",
        "udp://:1@?ids=1",
    ],
)
def test_refuses_what_is_no_address(url):
    with pytest.raises(InputError, match="fcu_url"):
        parse_address(url)


def test_a_file_is_neither_run_nor_written(tmp_path):
    program = tmp_path / "program"
    program.write_text("text")
    with pytest.raises(InputError, match="cannot open"):
        open_link(str(program))
    assert program.read_text() == "text"


def test_with_no_host_it_listens_on_loopback_only():
    port = free_port(socket.SOCK_DGRAM)
    link = open_link(f"udp://:{port}@")
    with socket.socket(type=socket.SOCK_DGRAM) as other:
        other.bind(("127.0.0.2", port))  # in use, had the link taken every address
    with pytest.raises(InputError, match="in use"):
        open_link(f"udpin:127.0.0.1:{port}")
    link.close()


@pytest.mark.parametrize("restarted", [0, 1])
@pytest.mark.parametrize(
    ("schemes", "kind"),
    [(("udpin", "udpout"), socket.SOCK_DGRAM), (("tcpin", "tcp"), socket.SOCK_STREAM)],
)
def test_either_end_may_go_down_and_come_back(schemes, kind, restarted):
    port = free_port(kind)
    urls = [f"{scheme}:127.0.0.1:{port}" for scheme in schemes]
    ends = [open_link(url) for url in urls]
    assert carries(ends[1], ends[0], b"up") and carries(ends[0], ends[1], b"down")
    ends[restarted].close()
    ends[1 - restarted].write(b"lost")
    ends[restarted] = open_link(urls[restarted])
    assert carries(ends[1], ends[0], b"again") and carries(ends[0], ends[1], b"back")
    for end in ends:
        end.close()


def test_a_serial_port_may_be_unplugged_and_plugged_in(tmp_path):
    device, link = tmp_path / "tty", None
    for _ in range(2):
        far, near = os.openpty()
        device.symlink_to(os.ttyname(near))
        link = link or open_link(f"{device}:921600")
        assert any(os.write(far, b"x") and b"x" in link.read(0.02) for _ in range(500))
        link.write(b"\xfd\n")
        while b"\xfd\n" not in os.read(far, 4096):
            pass
        link.write(bytes(1 << 20))  # Nobody reads this, and still it does not block.
        device.unlink()
        os.close(far)
        os.close(near)
        assert not any(link.read(0.01) for _ in range(3))
    link.close()


@pytest.mark.parametrize(
    ("given", "url"),
    [
        ({"fcu_url": "None"}, ""),
        ({"telemetry": "topics"}, ""),
        ({"telemetry": "topics", "fcu_url": "tcp:localhost:5760"}, "tcp:localhost:5760"),
    ],
)
def test_telemetry_from_topics_opens_no_link_unless_told_to(given, url):
    assert AutopilotSettings(**given).fcu_url == url
