"""Reads an OTLP request on standard input with OpenTelemetry's own protobuf classes, and prints its spans as JSON."""

import json
import sys

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def plain(value):
    kind = value.WhichOneof("value")
    return [plain(item) for item in value.array_value.values] if kind == "array_value" else getattr(value, kind)


def attributes(owner):
    return {pair.key: plain(pair.value) for pair in owner.attributes}


[resource_spans] = ExportTraceServiceRequest.FromString(sys.stdin.buffer.read()).resource_spans
[scope_spans] = resource_spans.scope_spans
spans = [
    {
        "trace": span.trace_id.hex(),
        "id": span.span_id.hex(),
        "parent": span.parent_span_id.hex(),
        "name": span.name,
        "kind": span.SpanKind.Name(span.kind),
        "status": span.status.StatusCode.Name(span.status.code),
        "start": span.start_time_unix_nano / 1e9,
        "end": span.end_time_unix_nano / 1e9,
        **attributes(resource_spans.resource),
        **attributes(span),
    }
    for span in scope_spans.spans
]
print(json.dumps(spans))
