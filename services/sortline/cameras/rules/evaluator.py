"""Turns one camera's samples into transitions. It has no clock, and no I/O but inference."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from zoneinfo import ZoneInfo

from sortline.cameras.frame import Frame
from sortline.cameras.rules.appearance import View, create_view
from sortline.cameras.rules.conditions import (
    Condition,
    DetectionCondition,
    DumpingCondition,
    Observation,
    OverflowCondition,
)
from sortline.cameras.rules.config import (
    CameraOfflineRule,
    ContaminationRule,
    DetectionRule,
    DetectorRule,
    OverflowRule,
    Point,
    Rule,
    WaterLitterRule,
    ZoneRule,
)
from sortline.cameras.rules.detections import SharedDetector
from sortline.cameras.rules.interfaces import (
    EventClosed,
    EventOpened,
    Inference,
    StoredEvent,
    Transition,
)
from sortline.cameras.rules.loads import ContaminationCondition
from sortline.cameras.rules.state_machine import EventStateMachine, Status
from sortline.cameras.rules.stored_state import RuleState
from sortline.cameras.rules.water import WaterLitterCondition
from sortline.cameras.rules.zones import Zone, convert_to_pixels
from sortline.core.errors import SortlineError
from sortline.schemas.inference import Detail, Detection

DEFAULT_OFFLINE_RULE = CameraOfflineRule(type="camera_offline")


@dataclass
class ActiveRule:
    """A rule about the frame's contents, with its state on one camera."""

    rule: ZoneRule
    condition: Condition
    state_machine: EventStateMachine
    event_state: bytes | None = None  # the `rule_state` of the open event
    needs_restoring: bool = False
    false_alarms: list[RuleState] = field(default_factory=list)

    def set_event(self, event_state: bytes | None) -> None:
        """Adopt the stored event that has `event_state`, or for None discard the open event."""
        was_open, is_open = self.state_machine.is_open, event_state is not None
        if is_open != was_open:
            self.needs_restoring = is_open
            self.state_machine.set_state(is_open)
            self.condition.update_event(is_open=False)
        self.event_state = event_state


class CameraEvaluator:
    """Evaluates a camera's rules. Calls must not overlap.

    Args:
        rules: The camera's rules, which have passed `check_rules`.
        zones: The camera's zones, by name.
        inference: Serves the rules' models.
        timezone: The IANA time zone of the rules' `hours`; None for the machine's.

    Attributes:
        rule_keys: The key of each rule, including `camera_offline`.
        errors: By rule key, the inference errors of the last frame.
    """

    def __init__(
        self,
        rules: Sequence[Rule],
        zones: Mapping[str, Sequence[Point]],
        inference: Inference,
        timezone: str | None = None,
    ) -> None:
        self._timezone = ZoneInfo(timezone) if timezone else None
        self._offline_rule = offline_rule = next(
            (rule for rule in rules if isinstance(rule, CameraOfflineRule)), DEFAULT_OFFLINE_RULE
        )
        self._offline_state_machine = EventStateMachine(
            offline_rule.for_seconds, offline_rule.closing_seconds
        )
        zone_rules = [rule for rule in rules if isinstance(rule, ZoneRule)]
        rule_zones = {
            rule.key: Zone(zones[rule.zone] if rule.zone else None) for rule in zone_rules
        }
        self._detectors = _create_detectors(zone_rules, rule_zones, inference)
        self._active_rules = [
            ActiveRule(
                rule,
                self._create_condition(rule, rule_zones[rule.key], inference),
                EventStateMachine(rule.for_seconds, rule.closing_seconds),
            )
            for rule in zone_rules
        ]
        self._false_alarms: list[StoredEvent] = []
        self.rule_keys = {offline_rule.key, *rule_zones}
        self.errors: dict[str, SortlineError] = {}

    def set_open_events(self, events: Iterable[StoredEvent]) -> None:
        """Make `events` the open events. They must include every transition returned so far."""
        states = {event.rule_key: event.rule_state for event in events}
        self._offline_state_machine.set_state(is_open=self._offline_rule.key in states)
        for active_rule in self._active_rules:
            active_rule.set_event(states.get(active_rule.rule.key))

    def set_false_alarms(self, events: Sequence[StoredEvent]) -> None:
        """Suppress the objects of `events`. An open one among them closes at the next frame."""
        if list(events) == self._false_alarms:
            return
        self._false_alarms = list(events)
        for active_rule in self._active_rules:
            # An operator's decision applies to every rule of that type, whatever its zone.
            active_rule.false_alarms = [
                RuleState.from_bytes(event.rule_state)
                for event in events
                if event.rule_key.partition(":")[0] == active_rule.rule.type
            ]

    async def evaluate_frame(self, frame: Frame, is_changed: bool = True) -> list[Transition]:
        """Return the transitions that a usable `frame` causes.

        If `is_changed` is false, the last detections are reused. A rule whose inference fails
        neither opens nor closes, and its error is in `errors`.
        """
        transitions = self._update_offline_rule(frame.taken_at, reason=None)
        self.errors = {}
        if is_changed:
            for detector in self._detectors.values():
                detector.invalidate_cache()
        view = None
        for active_rule in self._active_rules:
            transitions += self._close_false_alarm(active_rule, frame.taken_at)
            # `hours` does not close an event, since the same object would open another tomorrow.
            if active_rule.state_machine.is_open or self._is_scheduled(
                active_rule.rule, frame.taken_at
            ):
                view = view or create_view(frame)
                transitions += await self._evaluate_rule(active_rule, frame, view)
            else:
                active_rule.state_machine.reset_timer()
        return transitions

    def evaluate_outage(self, time: datetime, reason: str) -> list[Transition]:
        """Return the transitions of a sample at `time` that has no usable frame, for `reason`."""
        for active_rule in self._active_rules:
            active_rule.state_machine.add_sample(time, Status.UNKNOWN)
        return self._update_offline_rule(time, reason)

    def _create_condition(self, rule: ZoneRule, zone: Zone, inference: Inference) -> Condition:
        if isinstance(rule, ContaminationRule):
            return ContaminationCondition(rule, zone, inference)
        assert isinstance(rule, DetectorRule)
        detector = self._detectors[rule.model, rule.detail]
        match rule:
            case DetectionRule():
                return DetectionCondition(rule, zone, inference, detector)
            case WaterLitterRule():
                return WaterLitterCondition(rule, zone, inference, detector)
            case OverflowRule():
                return OverflowCondition(rule, zone, inference, detector)
            case _:
                return DumpingCondition(rule, zone, inference, detector)

    def _is_scheduled(self, rule: ZoneRule | CameraOfflineRule, time: datetime) -> bool:
        return rule.is_scheduled(time.astimezone(self._timezone))

    def _update_offline_rule(self, time: datetime, reason: str | None) -> list[Transition]:
        rule, state_machine = self._offline_rule, self._offline_state_machine
        if not state_machine.is_open and not self._is_scheduled(rule, time):
            state_machine.reset_timer()
            return []
        since = state_machine.add_sample(time, Status.HOLDS if reason else Status.CLEAR)
        if since is None:
            return []
        if reason is None:
            return [EventClosed(rule.key, since)]
        return [EventOpened(rule.key, rule.type, None, since, None, details={"reason": reason})]

    def _close_false_alarm(self, active_rule: ActiveRule, time: datetime) -> list[Transition]:
        key, event_state = active_rule.rule.key, active_rule.event_state
        if not event_state or StoredEvent(key, event_state) not in self._false_alarms:
            return []
        active_rule.set_event(None)
        return [EventClosed(key, time)]

    async def _evaluate_rule(
        self, active_rule: ActiveRule, frame: Frame, view: View
    ) -> list[Transition]:
        rule, condition = active_rule.rule, active_rule.condition
        if active_rule.needs_restoring:
            condition.restore_state(RuleState.from_bytes(active_rule.event_state or b""), frame)
            active_rule.needs_restoring = False
        try:
            observation = await condition.observe_frame(frame, view, active_rule.false_alarms)
        except SortlineError as error:
            # The traceback would keep the frame in memory.
            self.errors[rule.key] = error.with_traceback(None)
            observation = Observation(Status.UNKNOWN)

        transitions: list[Transition] = [observation.inspection] if observation.inspection else []
        since = active_rule.state_machine.add_sample(frame.taken_at, observation.status)
        is_open = active_rule.state_machine.is_open
        if since and is_open:
            active_rule.event_state = state = condition.export_state(view).to_bytes()
            transitions.append(self._create_opening(rule, since, frame, observation, state))
        elif since:
            active_rule.event_state = None
            transitions.append(EventClosed(rule.key, since))
        if since or (is_open and observation.status is Status.HOLDS):
            condition.update_event(is_open)
        return transitions

    def _create_opening(
        self, rule: ZoneRule, since: datetime, frame: Frame, observation: Observation, state: bytes
    ) -> EventOpened:
        detector = (
            self._detectors[rule.model, rule.detail] if isinstance(rule, DetectorRule) else None
        )
        return EventOpened(
            rule_key=rule.key,
            type=rule.type,
            zone=rule.zone,
            started_at=since,
            frame=frame,
            boxes=[
                Detection(box=convert_to_pixels(box, frame.size), label=label, score=score)
                for box, label, score in observation.objects
            ],
            details=observation.details,
            rule_state=state,
            detector_result=detector.last_result if detector else None,
        )


def _create_detectors(
    rules: Sequence[ZoneRule], zones: Mapping[str, Zone], inference: Inference
) -> dict[tuple[str, Detail], SharedDetector]:
    """Return one detector for each `model` and `detail` of `rules`, given `zones` by rule key."""
    groups: defaultdict[tuple[str, Detail], list[DetectorRule]] = defaultdict(list)
    for rule in rules:
        if isinstance(rule, DetectorRule):
            groups[rule.model, rule.detail].append(rule)
    return {
        (model, detail): SharedDetector(
            inference,
            model,
            detail,
            [zones[rule.key] for rule in group],
            [rule.min_score for rule in group],
        )
        for (model, detail), group in groups.items()
    }
