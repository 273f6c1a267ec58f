"""The job that sorts the items in images, videos or a stream."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial

from sortline.core.errors import ErrorCode, SortlineError
from sortline.jobs.backends import SortBackend
from sortline.jobs.drawing import save_drawing
from sortline.jobs.plan import JobPlan
from sortline.jobs.recording import InspectionRecorder, compute_idempotency_key, convert_to_utc
from sortline.jobs.runner import Job, ProgressReporter
from sortline.jobs.sources import Source, get_file_time, get_image_time, read_file
from sortline.results.drawing import Canvas, get_category_colour
from sortline.results.tables import Row
from sortline.schemas.inspections import Inspection, InspectionOptions
from sortline.schemas.sorting import SortOptions, SortResult
from sortline.sorting.rules import City

RESULT_FIELDS = {"request_id", *SortResult.model_fields}
ALREADY_RECORDED_MESSAGE = (
    "Already recorded with other options or another file time. That inspection is unchanged."
)


class SortJob(Job):
    """Yields one result per image, and one per counted item of a video or stream.

    Args:
        plan: The sources and output paths.
        backend: Runs the models.
        options: The options of every sort request.
        city: The rules that `options.city` names.
        site: The site of all results. If it is None, each source's subdirectory names its site.
        recorder: If it is given, each image is stored as an inspection.

    Raises:
        SortlineError: `options.bin` is not a bin of `city`, a drawing must not be written, or
            `recorder` is given with a video or stream.
    """

    def __init__(
        self,
        plan: JobPlan,
        backend: SortBackend,
        options: SortOptions,
        city: City,
        site: str | None = None,
        recorder: InspectionRecorder | None = None,
    ) -> None:
        if recorder and any(source.kind != "image" for source in plan.sources):
            message = "--record takes only images. Sort videos and streams without it."
            raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
        self._recorder = recorder
        self.plan, self.concurrency = plan, backend.concurrency
        self._backend, self._options, self._city, self._site = backend, options, city, site
        self._bin_category = None if options.bin is None else city.get_bin_category(options.bin)
        self.checkpoint_settings = {"site": site, **plan.config.checkpoint_settings}
        self.checkpoint_settings |= options.model_dump(exclude={"city"})
        self.checkpoint_settings["record"] = recorder and recorder.destination
        plan.drawings.prepare_directory(plan.sources, plan.guard)

    async def describe_models(self) -> dict[str, str]:
        return await self._backend.describe_models(self._options.city)

    def get_fingerprint(self, source: Source) -> str | None:
        return self.plan.drawings.get_fingerprint(source)

    async def process_source(
        self, source: Source, reporter: ProgressReporter
    ) -> AsyncGenerator[Row]:
        site = self._site or source.site
        source_fields = {"file": source.name} | ({"site": site} if site else {})
        if source.kind == "image":
            yield source_fields | await self._sort_image(source, site, reporter)
            return
        async with aclosing(self._sort_video(source, reporter)) as results:
            async for result in results:
                yield source_fields | result

    async def _sort_image(
        self, source: Source, site: str | None, reporter: ProgressReporter
    ) -> Row:
        image = read_file(source.path)
        time_field = get_image_time(image, source.path)
        # The server's log gets the time that a report of this job's output would use.
        taken_at = time_field.get("taken_at") or time_field.get("modified_at")
        result: SortResult | None = None
        if self._recorder:
            result = await self._record_image(self._recorder, image, source, site, taken_at)
            if result is None:
                reporter.report_message(f"{source.name}: {ALREADY_RECORDED_MESSAGE}")
        id_field = {"inspection_id": result.id} if isinstance(result, Inspection) else {}
        result = result or await self._backend.sort_image(
            image, self._options, site=site, taken_at=taken_at, log=not self._recorder
        )
        if path := self.plan.drawings.get_path(source):
            draw_result = partial(self._draw_result, result)
            await asyncio.to_thread(save_drawing, image, draw_result, path, self.plan.guard)
        fields = result.model_dump(mode="json", exclude_unset=True, include=RESULT_FIELDS)
        return time_field | id_field | fields

    async def _record_image(
        self,
        recorder: InspectionRecorder,
        image: bytes,
        source: Source,
        site: str | None,
        taken_at: str | None,
    ) -> Inspection | None:
        """Return the image's inspection, or None if it has one with other options."""
        options = InspectionOptions(
            **dict(self._options), site=site, taken_at=convert_to_utc(taken_at)
        )
        try:
            return await recorder.record_image(
                image, options, compute_idempotency_key(image, source, site)
            )
        except SortlineError as error:
            if error.code != ErrorCode.IDEMPOTENCY_CONFLICT:
                raise
            return None

    async def _sort_video(self, source: Source, reporter: ProgressReporter) -> AsyncGenerator[Row]:
        from sortline.jobs.videos import get_frame_fields, open_video
        from sortline.streams.pipeline import FrameSorter

        sort_frame = partial(self._backend.sort_image, log=False)  # a frame is not a load
        sorter = FrameSorter(self._backend.detect_items, sort_frame, self._options, self._city)
        try:
            async with (
                open_video(source, self.plan, reporter) as (frames, recorder),
                aclosing(sorter.sort_frames(frames, recorder)) as counted_items,
            ):
                async for number, frame, result in counted_items:
                    row = get_frame_fields(source, frame) | {"track": number}
                    if self._bin_category:
                        category = result.items[0].category
                        row["belongs"] = category and category == self._bin_category
                    yield row | result.model_dump(mode="json", exclude_unset=True)
        finally:
            reporter.report_message(f"{source.name}: {sorter.format_counts()}")
        if not sorter.bin_counts and source.kind == "video":
            yield {**get_file_time(source.path), "seconds": 0, "items": []}

    def _draw_result(self, result: SortResult, canvas: Canvas) -> None:
        for item in reversed(result.items):  # the highest score is drawn last, on top
            caption = f"{item.name.en}: {item.bin_name.en if item.bin_name else 'unsure'}"
            canvas.draw_box(item.box, get_category_colour(item.category, self._city), caption)
        if audit := result.audit:
            canvas.draw_footer(" ".join([f"{audit.bin}: {audit.verdict}", *audit.reasons]))
