"""What a failure says, with chance taken out, and how much those words tell."""

import re
from functools import lru_cache

_SAYS_NOTHING = re.compile(
    r"(?i)|(test |collection )?(fail(ed|ure)?|error)\.?|exited with error code \d+.*"
    r"|(process |test )?(exited|failed) with (exit )?(code|status):? \d+\.?"
)
_ROOTS = re.compile(
    r"(?<![\w.])(?:\.\.)?/[^\s\"':]{0,400}?(?:/(?:site|dist)-packages/|\.runfiles/[^/\s]+/|/execroot/[^/\s]+/"
    r"|/lib/python3\.\d+t?/(?!site-|dist-)|/wheelyard-run-\w+/[^/\s]+/(?:src|tested)/)"
)
_TEMPORARY = re.compile(
    r"(?<![\w./])(?:/private)?/(?:tmp|var/tmp|var/folders|dev/shm)/[^\s\"':,)\]]+"
)
_NOISE = [
    (re.compile(pattern), mark)
    for pattern, mark in (
        (r"\b0x[0-9a-fA-F]{9,}\b|(?<=\w@)[0-9a-f]{6,8}\b", "0x…"),
        # A shorter one may be an error code, unless it is called an address.
        (r"(?i)(@ ?|\b(?:at|address|addr|pointer|ptr|object)[ =:]{1,2})0x[0-9a-f]+\b", r"\1<n>"),
        (r"\b[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b", "<id>"),
        (r"\b(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{12,}\b", "<id>"),
        (r"\b(\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d:\d\d([.,]\d+)?(Z|[+-]\d\d:?\d\d)?", "<time>"),
        (r"\b\d+(\.\d+)? ?(ns|us|µs|ms|s|secs?|seconds?|milliseconds?|minutes?)\b", "<time>"),
        (
            r"(?i)\b((?:pid|tid|thread|process|worker|port"
            r"|(?:request|job|run|task|session|trace|transaction)[_ -]?id)"
            r"[ =:#'-]{1,3})(?:gw)?\d+\b",
            r"\1<n>",
        ),
        # Other small ids, such as a type's, are often what tells two causes apart.
        (r"(?i)((?:\b|_)id[ =:#'-]{1,3})\d{3,}\b", r"\1<n>"),
        (r"\b(localhost|127\.0\.0\.1):\d{4,5}\b", r"\1:<n>"),
        # An address in decimal, as from Python's id().
        (r"\b(9[34]|1[2-4]\d)\d{12}\b", "<id>"),
        (r"==\d+==", "==<n>=="),
        (r"\.cpython-\d+t?-\w+-linux-gnu\.so", ".so"),
        (r"\btmp(?=[a-z_]*\d)[a-z0-9_]{8}\b", "<tmp>"),
    )
]
# What interpreters and standard libraries say about any bug of a kind.
_COMMON = re.compile(
    r"^(?:[\w.]*\.)?(?:Index|Key|Lookup|ZeroDivision|Overflow|Recursion|UnboundLocal|Memory"
    r"|NotImplemented|Unicode\w+|JSONDecode|FloatingPoint|EOF)Error\b|^[\w.]+:?[\W\d]*$"
    r"|'(?:NoneType|int|float|str|bytes|bool|list|tuple|dict|set|function)'|NoneType"
    r"|out of (?:range|bounds)|to unpack|invalid literal|could not convert|can only concatenate"
    r"|math domain|empty (?:sequence|iterable)|iterable argument is empty|not in list|closed file"
    r"|substring not found|changed size during|could not be broadcast|not all arguments converted"
    r"|\[Errno \d+\] (?!Connection|No space)[^:]*(?:: '<tmp>')?$|: timed out$"
    r"|\b(?:map|vector|array|deque|basic_string|basic_string_view)::|\bstd::(?:bad_|exception|get)"
    r"|\bbad[_ ](?:optional|variant|function|any|weak)|\"sto(?:i|u?ll?|f|l?d)\"|^Unknown C\+\+"
    r"|NullPointerException|of (?:undefined|null)\b|nil pointer|`None` value"
)
# One thing is missing or has changed, wherever it is asked for.
_NAMES_WHAT_IS_MISSING = re.compile(
    r"^(?:Import|ModuleNotFound|ConnectionRefused)Error: |has no attribute '|^fixture '"
    r"|\(\) (?:got|missing|takes) |No such file or directory: '|No space left|undefined symbol"
)
_VALUE = re.compile(r"""(?<!\w)(?:'[^']*'|"[^"]*")|<[^<>]*>|\[[^][]*\]|\([^()]*\)|\S*[\d/]\S*""")


def says_nothing(message: str) -> bool:
    return bool(_SAYS_NOTHING.fullmatch(message.strip()))


def short_paths(text: str) -> str:
    return _ROOTS.sub("", text) if "/" in text else text


def normalise(text: str) -> str:
    text = _TEMPORARY.sub(_temporary, short_paths(text)) if "/" in text else text
    for pattern, mark in _NOISE:
        if pattern.search(text):
            text = pattern.sub(mark, text)
    return " ".join(text.split())


@lru_cache(maxsize=1024)
def same_everywhere(file: str) -> str:
    """A source file's path, without what differs from one machine or run to the next."""
    return normalise(file) if file.startswith(("/", "..")) else file


def _temporary(path: re.Match[str]) -> str:
    """A file's own name tells causes apart. The folders around it are chance."""
    *folders, name = path[0].split("/")
    is_plain = "." in name or not any(map(str.isdigit, name))
    is_chosen = len(folders) > 2 and is_plain and not name.startswith("tmp")
    return f"<tmp>/{name}" if is_chosen else "<tmp>"


@lru_cache(maxsize=256)
def is_common(words: str) -> bool:
    return bool(_COMMON.search(words))


def names_what_is_missing(words: str) -> bool:
    return bool(_NAMES_WHAT_IS_MISSING.search(words))


@lru_cache(maxsize=256)
def shape(words: str, parameters: str = "") -> str:
    """How a message begins once its values are gone. It tells apart two errors from one line."""
    given = re.findall(r"[^\W\d]+", parameters)
    fixed = re.findall(r"[^\W\d]+", _VALUE.sub(" ", words[:300]))
    return " ".join([word for word in fixed if word not in given][:2])
