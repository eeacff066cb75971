"""An extra that the core has never heard of takes part in a run."""

from support import A, C, finish, street_model

from waimai.model.core.hooks import RoundHook


def test_a_hook_can_turn_down_an_offer_and_slow_a_ride(tmp_path):
    class SlowStart(RoundHook):
        def before_answers(self, offers):
            if offers and model.minute < 2:
                offers.chance[:] = 0
            yield from ()

        def leg_speed_factor(self, courier, target, factor):
            return factor / 2

        def on_stop(self, stop):
            stops.append((stop.kind, stop.arrive_min))

    stops = []
    model = street_model(tmp_path, [(0, A, C)], conditions__speed_by_hour=[1.0] * 24)
    model.hooks.append(SlowStart())
    tables = finish(model)
    assert tables.offers.accepted.tolist() == [False, False, True]
    assert stops[-2:] == [("pickup", 2), ("dropoff", 2 + 12)]
