"""A timeline in the Trace Event Format, which Perfetto and chrome://tracing open."""

from bernstein.extras.measure.bench.timeline import Timeline

_PROCESS = 1


def chrome_trace(timeline: Timeline) -> dict[str, object]:
    threads = {lane: number for number, lane in enumerate([*timeline.lanes(), "landings"], 1)}
    titles = {task.id: task.title for task in timeline.tasks}
    events = [_about("process_name", 0, name=f"{timeline.name} ({timeline.run})")]
    for lane, thread in threads.items():
        events += [
            _about("thread_name", thread, name=lane),
            _about("thread_sort_index", thread, sort_index=thread),
        ]
    for number, span in enumerate(timeline.spans):
        start, end = _microseconds(span.start), _microseconds(span.end)
        notes = {"title": titles.get(span.task), "failure": span.failure, "detail": span.detail}
        event = {
            "name": span.task if span.kind == "work" else f"{span.kind} {span.task}",
            "cat": span.kind,
            "pid": _PROCESS,
            "tid": threads[span.lane or "landings"],
            "ts": start,
            "args": {key: note for key, note in notes.items() if note},
        }
        if span.lane:
            events.append(event | {"ph": "X", "dur": end - start})
        else:
            # Waits overlap, which only asynchronous events may do.
            events += [event | {"ph": "b", "id": number}, event | {"ph": "e", "id": number, "ts": end}]
    for landing in timeline.landings:
        place = {"pid": _PROCESS, "tid": threads["landings"], "ts": _microseconds(landing.at)}
        events.append(
            {"name": landing.task, "ph": "i", "s": "t", "args": {"commit": landing.commit}, **place}
        )
    return {"traceEvents": events, "displayTimeUnit": "ms"}


def _about(what: str, thread: int, /, **args: object) -> dict[str, object]:
    return {"name": what, "ph": "M", "pid": _PROCESS, "tid": thread, "args": args}


def _microseconds(seconds: float) -> int:
    return round(seconds * 1e6)
