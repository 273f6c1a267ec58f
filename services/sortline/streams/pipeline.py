"""Sorts the items in a sequence of frames: detection, tracking, classification and drawing."""

from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable

from sortline.core.box_types import Box
from sortline.inputs.video import Frame
from sortline.results.drawing import get_category_colour
from sortline.schemas.inference import Detections, InferenceOptions
from sortline.schemas.sorting import SortOptions, SortResult
from sortline.sorting.rules import City
from sortline.streams.counter import CountedItem, ItemCounter
from sortline.streams.recorder import Recorder, create_frame_canvas

PENDING_BOX_COLOUR = "grey"


class FrameSorter:
    """Counts and sorts the items of one video or live stream.

    Args:
        detect_items: Runs the waste detector on an encoded frame.
        sort_image: Sorts an encoded frame. It is called once per track, with the track's region.
        options: The sort options. `region` and `detail` apply to detection; `bin` is ignored.
        city: The rules that supply the colours of the recorded boxes.
    """

    def __init__(
        self,
        detect_items: Callable[[bytes, InferenceOptions], Awaitable[Detections]],
        sort_image: Callable[[bytes, SortOptions], Awaitable[SortResult]],
        options: SortOptions,
        city: City,
    ) -> None:
        self._detect_items, self._sort_image = detect_items, sort_image
        self._options, self._city = options, city
        self._counter = ItemCounter(self._sort_region)
        self.bin_counts = Counter[str]()  # by the bin's English name

    async def sort_frames(
        self, frames: AsyncIterable[Frame], recorder: Recorder | None = None
    ) -> AsyncGenerator[CountedItem]:
        """Yield each item as soon as it is counted, and write annotated frames to `recorder`."""
        options = InferenceOptions(region=self._options.region, detail=self._options.detail)
        async for frame in frames:
            detections = await self._detect_items(frame.jpeg, options)
            for counted_item in await self._counter.process_frame(frame, detections):
                yield self._count_bin(counted_item)
            if recorder:
                self._record_frame(frame, recorder)
        for counted_item in await self._counter.flush_pending():
            yield self._count_bin(counted_item)

    def format_counts(self) -> str:
        """Return the total so far and the count for each bin, as one line."""
        counts = ", ".join(f"{name} {count}" for name, count in self.bin_counts.most_common())
        return f"{self.bin_counts.total()} counted" + (f": {counts}" if counts else "")

    async def _sort_region(self, image: bytes, region: Box) -> SortResult:
        # `region` contains a single item, so tiled detection and an audit are unnecessary.
        overrides = {"region": region, "bin": None, "detail": "standard"}
        return await self._sort_image(image, self._options.model_copy(update=overrides))

    def _count_bin(self, counted_item: CountedItem) -> CountedItem:
        (item,) = counted_item.result.items
        self.bin_counts[item.bin_name.en if item.bin_name else "unsure"] += 1
        return counted_item

    def _record_frame(self, frame: Frame, recorder: Recorder) -> None:
        canvas = create_frame_canvas(frame.image)
        for box, label in self._counter.get_tracked_boxes():
            if label:
                colour = get_category_colour(label.item.category, self._city)
                canvas.draw_box(box, colour, f"{label.number} {label.item.name.en}")
            else:
                canvas.draw_box(box, PENDING_BOX_COLOUR)
        canvas.draw_footer(self.format_counts())
        recorder.write_frame(canvas.image, frame.seconds)
