from datetime import UTC, datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from sortline.cameras.rules.state_machine import EventStateMachine, Status

START_TIME = datetime(2026, 6, 1, tzinfo=UTC)
DURATIONS = st.integers(0, 6)
STATUS_RUNS = st.lists(st.tuples(st.sampled_from(Status), st.integers(1, 8)), max_size=20)
STATUSES = STATUS_RUNS.map(lambda runs: [status for status, count in runs for _ in range(count)])
seeded = settings(derandomize=True, deadline=None)


def collect_transitions(statuses, for_seconds, clear_seconds):
    """Return (index, since index, is_open) of each transition, for samples a second apart."""
    machine, transitions = EventStateMachine(for_seconds, clear_seconds), []
    for index, status in enumerate(statuses):
        if since := machine.add_sample(START_TIME + timedelta(seconds=index), status):
            transitions.append((index, (since - START_TIME).seconds, machine.is_open))
    return transitions


@seeded
@given(STATUSES, DURATIONS, DURATIONS)
def test_transitions_alternate_and_do_not_overlap(statuses, for_seconds, clear_seconds):
    previous_index, was_open = -1, False
    for index, since_index, is_open in collect_transitions(statuses, for_seconds, clear_seconds):
        assert is_open != was_open and previous_index < since_index <= index
        previous_index, was_open = index, is_open


@seeded
@given(STATUSES, DURATIONS, DURATIONS)
def test_transition_requires_its_duration_of_samples(statuses, for_seconds, clear_seconds):
    for index, since_index, is_open in collect_transitions(statuses, for_seconds, clear_seconds):
        samples = statuses[since_index : index + 1]
        if is_open:
            assert samples[1:].count(Status.HOLDS) == for_seconds
        else:
            assert samples.count(Status.CLEAR) == clear_seconds + 1 and Status.HOLDS not in samples


@seeded
@given(STATUSES, DURATIONS, DURATIONS)
def test_unknown_samples_change_no_transition(statuses, for_seconds, clear_seconds):
    known_indexes = [index for index, status in enumerate(statuses) if status is not Status.UNKNOWN]
    known_statuses = [statuses[index] for index in known_indexes]
    assert collect_transitions(statuses, for_seconds, clear_seconds) == [
        (known_indexes[index], known_indexes[since_index], is_open)
        for index, since_index, is_open in collect_transitions(
            known_statuses, for_seconds, clear_seconds
        )
    ]


@seeded
@given(st.data(), DURATIONS, DURATIONS)
def test_incident_gives_one_event_when_gaps_are_shorter_than_clear_seconds(
    data, for_seconds, clear_seconds
):
    gap = st.tuples(st.integers(0, clear_seconds), st.integers(0, 50))
    statuses = [Status.HOLDS] * (for_seconds + 1)
    for clear_count, unknown_count in data.draw(st.lists(gap, max_size=10)):
        statuses += [Status.CLEAR] * clear_count + [Status.UNKNOWN] * unknown_count + [Status.HOLDS]
    end_index = len(statuses)
    statuses += [Status.CLEAR] * 10
    assert collect_transitions(statuses, for_seconds, clear_seconds) == [
        (for_seconds, 0, True),
        (end_index + clear_seconds, end_index, False),
    ]


def test_event_opens_when_detection_alternates():
    assert collect_transitions([Status.HOLDS, Status.CLEAR] * 5, 3, 3) == [(6, 0, True)]


def test_timer_does_not_advance_when_clock_goes_back():
    machine = EventStateMachine(for_seconds=5, clear_seconds=5)
    machine.add_sample(START_TIME, Status.HOLDS)
    earlier_time = START_TIME - timedelta(hours=1)
    assert machine.add_sample(earlier_time, Status.HOLDS) is None
    opening_time = earlier_time + timedelta(seconds=5)
    assert machine.add_sample(opening_time, Status.HOLDS) == opening_time
