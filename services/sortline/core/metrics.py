"""Every Prometheus metric. No label value comes from a client's input."""

import logging
from functools import cache, partial

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

log = logging.getLogger(__name__)

disable_created_metrics()  # type: ignore[no-untyped-call]

LATENCY_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
BATCH_SIZE_BUCKETS = (1, 2, 4, 8, 16, 32, 128, 1024, 4096)
ROUTE_LABELS, MODEL_LABELS = ("protocol", "route"), ("model", "version")

# In the process that clients connect to
REQUESTS = Counter("sortline_requests", "Completed requests.", [*ROUTE_LABELS, "status"])
REQUEST_SECONDS = Histogram(
    "sortline_request_seconds", "Request latency.", ROUTE_LABELS, buckets=LATENCY_BUCKETS
)
ITEMS = Counter("sortline_items", "Classified items.", ["category", "material"])
AUDITS = Counter("sortline_audits", "Audited loads.", ["bin", "verdict"])
CACHE_LOOKUPS = Counter("sortline_cache_lookups", "Cache lookups.", [*MODEL_LABELS, "result"])
REPLICAS = Gauge("sortline_backend_replicas", "Healthy replicas of a model.", ["model"])
RETRIES = Counter("sortline_backend_retries", "Requests retried on another replica.", ["model"])
SHADOW_COMPARISONS = Counter(
    "sortline_shadow_comparisons", "Requests mirrored to a shadow.", [*MODEL_LABELS, "result"]
)
RESULTS_UNWRITTEN = Gauge("sortline_results_unwritten", "Results buffered after a failed write.")
RESULTS_LOST = Counter("sortline_results_lost", "Results dropped from a full buffer.")
INSPECTIONS = Counter("sortline_inspections", "Recorded inspections.", ["verdict"])
REVIEWS = Counter("sortline_inspection_reviews", "Reviews, by resulting verdict.", ["verdict"])
STORAGE_FAILURES = Counter("sortline_storage_failures", "Failed storage operations.", ["storage"])
EVENT_REVIEWS = Counter("sortline_event_reviews", "Operators' decisions on events.", ["action"])

# In the process that watches cameras
EVENTS = Counter("sortline_events", "Stored transitions of events.", ["type", "transition"])
PENDING_TRANSITIONS = Gauge("sortline_camera_pending_writes", "Transitions that are not stored.")
WEBHOOK_ATTEMPTS = Counter("sortline_webhook_attempts", "Webhook requests.", ["receiver", "result"])
WEBHOOK_SECONDS = Histogram(
    "sortline_webhook_delivery_seconds",
    "Time from a message's commit to its delivery.",
    ["receiver"],
    buckets=(0.1, 0.25, 0.5, 1, 2, 5, 15, 60, 600, 3600),
)
WEBHOOK_DELIVERIES = Gauge(
    "sortline_webhook_deliveries", "Undelivered webhooks.", ["receiver", "state"]
)
WEBHOOK_BACKLOG_AGE = Gauge(
    "sortline_webhook_oldest_pending_seconds", "Age of the oldest pending webhook.", ["receiver"]
)

# In the process that runs a model
MODEL_REQUESTS = Counter("sortline_model_requests", "Model requests.", [*MODEL_LABELS, "status"])
STAGE_SECONDS = Histogram(
    "sortline_stage_seconds", "Stage latency.", [*MODEL_LABELS, "stage"], buckets=LATENCY_BUCKETS
)
BATCH_SIZE = Histogram(
    "sortline_batch_size", "Samples in a batch.", MODEL_LABELS, buckets=BATCH_SIZE_BUCKETS
)
QUEUE_DEPTH = Gauge("sortline_queue_depth", "Admitted samples that are pending.", MODEL_LABELS)
PREDICTIONS = Counter(
    "sortline_answers", "Images, crops and rows, by outcome.", [*MODEL_LABELS, "kind"]
)
MODEL_INFO = Gauge("sortline_model_info", "1 for each loaded version.", [*MODEL_LABELS, "device"])
VERSION_LOAD_FAILURES = Counter(
    "sortline_version_refusals", "New default versions that failed to load.", ["model"]
)
STORE_UP = Gauge("sortline_store_up", "Whether the store has the model's live version.", ["model"])
GPU_MEMORY = Gauge("sortline_gpu_memory_bytes", "GPU memory.", ["gpu", "kind"])

# In the process that watches cameras
CAMERAS = Gauge("sortline_cameras", "Watched cameras.", ["state"])
CAMERA_UP = Gauge("sortline_camera_up", "Whether the last sample was usable.", ["camera"])
CAMERA_SAMPLES = Counter("sortline_camera_samples", "Samples of cameras.", ["result"])
CAMERA_SAMPLES_LATE = Counter("sortline_camera_samples_late", "Samples skipped for lack of time.")
CAMERA_SAMPLE_SECONDS = Histogram(
    "sortline_camera_sample_seconds",
    "From a frame's arrival to its result.",
    buckets=LATENCY_BUCKETS,
)


@cache
def get_cameras_file_gauge() -> Gauge:
    """Create the gauge on first use, so that a server without cameras does not report 0."""
    return Gauge("sortline_cameras_file_valid", "Whether the last version of the file was valid.")


@cache
def get_redis_up_gauge() -> Gauge:
    """Create the gauge on first use, so that a server without Redis does not report it down."""
    return Gauge("sortline_redis_up", "Whether Redis is available.")


class ModelMetrics:
    """The metrics of one model version, given its name and version as `model_labels`."""

    def __init__(self, *model_labels: str) -> None:
        self.decode, self.queue, self.infer, self.finish = (
            STAGE_SECONDS.labels(*model_labels, stage)
            for stage in ("decode", "queue", "infer", "finish")
        )
        self.batch_size = BATCH_SIZE.labels(*model_labels)
        self.queue_depth = QUEUE_DEPTH.labels(*model_labels)


def register_gpu_metrics() -> None:
    """Report each GPU's used and total memory. An NVML error never fails start-up or a scrape."""
    import pynvml  # part of the gpu extra

    def read_memory(gpu_index: int, kind: str) -> float:
        try:
            handle = pynvml.nvmlDeviceGetHandleByIndex(gpu_index)
            return float(getattr(pynvml.nvmlDeviceGetMemoryInfo(handle), kind))
        except pynvml.NVMLError:  # NoPermission under MIG, or GpuIsLost after a driver failure
            return float("nan")

    try:
        pynvml.nvmlInit()
        gpu_count = pynvml.nvmlDeviceGetCount()
    except pynvml.NVMLError as error:
        log.warning("GPU memory is not reported, because NVML failed: %s.", error)
        return
    for gpu_index in range(gpu_count):
        for kind in "used", "total":
            GPU_MEMORY.labels(gpu_index, kind).set_function(partial(read_memory, gpu_index, kind))
