"""What /metrics counts."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from ocr_worker.platforms.http.admission import AdmissionControl
from ocr_worker.runtime.job import Job
from ocr_worker.tasks.services import Services
from ocr_worker.wire import Json

_JOB_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600)


class Metrics:
    def __init__(self, services: Services, admission: AdmissionControl) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, about: str, *labels: str) -> Counter:
            return Counter(name, about, labels, "ocr", registry=registry)

        self._jobs = counter(
            "jobs", "Jobs that ended: ok, incomplete, cancelled, or an error's code.", "task", "outcome"
        )
        self._pages = counter("pages", "Pages read.")
        self._tokens = counter("tokens", "Tokens of all engine requests.", "kind")
        self._stages = counter("stage_seconds", "Seconds in which a job had a page in this stage.", "stage")
        self._warnings = counter("warnings", "Warnings in results.", "code")
        self._verdicts = counter("verdicts", "Results: verified, unchecked, review or failed.", "verdict")
        self._errors = counter("errors", "Requests that failed or were refused.", "code")
        self._seconds = Histogram(
            "job_seconds", "A job's whole time.", (), "ocr", registry=registry, buckets=_JOB_SECONDS
        )
        for name, about, value in (
            ("jobs_waiting", "Requests that wait for a place.", lambda: admission.waiting),
            ("jobs_running", "Requests that have one.", lambda: admission.running),
            ("engine_requests", "Requests in flight to the engine.", lambda: services.request_gate.in_use),
            ("engine_restarts", "Restarts of the engine.", lambda: services.engine.restarts),
        ):
            Gauge(name, about, (), "ocr", registry=registry).set_function(value)

    def count_job(self, job: Job) -> None:
        self._jobs.labels(job.task, job.outcome).inc()
        self._pages.inc(job.pages)
        for kind, count in job.tokens.items():
            self._tokens.labels(kind.removesuffix("_tokens")).inc(max(0, count))
        seconds = job.timings()
        self._seconds.observe(seconds.pop("total"))
        for stage, value in seconds.items():
            self._stages.labels(stage).inc(max(0, value))

    def count_result(self, result: Json) -> None:
        """As it is sent to the caller."""
        for warning in result.get("warnings", ()):
            self._warnings.labels(warning["code"]).inc()
        if "verdict" in result:
            self._verdicts.labels(result["verdict"]).inc()

    def count_error(self, code: str) -> None:
        self._errors.labels(code).inc()
