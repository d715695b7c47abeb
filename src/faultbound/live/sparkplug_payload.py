"""The fields of a Sparkplug B payload that the watch reads, declared to Protocol Buffers, which skips the others."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

BOOLEAN = 11
# The data types Int8 to Int64.
SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}

_SCALARS = {
    "int": "uint32",
    "long": "uint64",
    "float": "float",
    "double": "double",
    "boolean": "bool",
    "string": "string",
}


def _values(first: int) -> list[tuple[str, int, str]]:
    return [(f"{name}_value", number, kind) for number, (name, kind) in enumerate(_SCALARS.items(), first)]


# Each field's name, number and type. * is a list.
_MESSAGES = {
    "Payload": [("timestamp", 1, "uint64"), ("metrics", 2, "*Metric"), ("seq", 3, "uint64")],
    "Metric": [
        *[("name", 1, "string"), ("alias", 2, "uint64"), ("timestamp", 3, "uint64"), ("datatype", 4, "uint32")],
        *[("is_null", 7, "bool"), ("properties", 9, "PropertySet"), *_values(10), ("template_value", 18, "Template")],
    ],
    "PropertySet": [("keys", 1, "*string"), ("values", 2, "*PropertyValue")],
    "PropertyValue": [("type", 1, "uint32"), *_values(3)],
    "Template": [("metrics", 2, "*Metric"), ("is_definition", 5, "bool")],
}


def _declared() -> Any:
    file, field = descriptor_pb2.FileDescriptorProto(name="sparkplug"), descriptor_pb2.FieldDescriptorProto
    for title, fields in _MESSAGES.items():
        message = file.message_type.add(name=title)
        for name, number, kind in fields:
            label, kind = field.LABEL_REPEATED if "*" in kind else field.LABEL_OPTIONAL, kind.lstrip("*")
            typed = {"type_name": kind} if kind in _MESSAGES else {"type": getattr(field, f"TYPE_{kind.upper()}")}
            choice = {"oneof_index": 0} if name.endswith("_value") else {}
            message.field.add(name=name, number=number, label=label, **typed, **choice)
        if any(entry.HasField("oneof_index") for entry in message.field):
            message.oneof_decl.add(name="value")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Payload"))


Payload = _declared()
