"""The codes and flags with which R's serialization format marks each item."""

from enum import IntEnum

OBJECT_BIT, ATTRIBUTES_BIT, TAG_BIT, S4_BIT, LOCKED_BIT = 1 << 8, 1 << 9, 1 << 10, 1 << 16, 1 << 26


class Type(IntEnum):
    """R's SEXPTYPEs, and from 238 those that exist only in a stream."""

    SYMBOL = 1
    LIST = 2
    CLOSURE = 3
    ENVIRONMENT = 4
    PROMISE = 5
    LANG = 6
    SPECIAL = 7
    BUILTIN = 8
    CHAR = 9
    LOGICAL = 10
    INTEGER = 13
    REAL = 14
    COMPLEX = 15
    STRING = 16
    DOTS = 17
    VECTOR = 19
    EXPRESSION = 20
    BYTECODE = 21
    POINTER = 22
    WEAKREF = 23
    RAW = 24
    S4 = 25
    ALTREP = 238
    ATTRLIST = 239
    ATTRLANG = 240
    BASEENV = 241
    EMPTYENV = 242
    BCREPREF = 243
    BCREPDEF = 244
    PERSISTENT = 247
    PACKAGE = 248
    NAMESPACE = 249
    BASENAMESPACE = 250
    MISSINGARG = 251
    UNBOUND = 252
    GLOBALENV = 253
    NULL = 254
    REFERENCE = 255


TYPES = {
    "logical": Type.LOGICAL,
    "integer": Type.INTEGER,
    "integer64": Type.REAL,
    "double": Type.REAL,
    "complex": Type.COMPLEX,
    "raw": Type.RAW,
    "character": Type.STRING,
    "list": Type.VECTOR,
    "S4": Type.S4,
}
KINDS = {int(code): kind for kind, code in TYPES.items()}
