from navblip_ros.sim.flight import STEP_S


class Stepping:
    """For a simulated flight that has `step`, `world` and `events`."""

    def run(self, seconds):
        for _ in range(round(seconds / STEP_S)):
            self.step()
        return self

    def time_until(self, condition, limit_s=10.0):
        start_s = self.world.time_s
        while not condition():
            assert self.world.time_s - start_s < limit_s, self.events
            self.step()
        return round(self.world.time_s - start_s, 6)
