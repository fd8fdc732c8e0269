"""A PTX module as C: its functions, declarations and labels. `instructions` does the rest."""

import re

from tests.emulator.instructions import C_TYPES, bits_of, c_name, raw, to_c

_COMMENT = re.compile(r"//.*|/\*[\s\S]*?\*/")
_IGNORED = re.compile(
    r"^\s*\.(version|target|address_size|loc|file|maxntid|reqntid|minnctapersm|maxnreg|noreturn)"
    r"\b[^\n;]*|\.section\s+\S+\s*\{[^}]*\}|\.pragma[^;]*;",
    re.MULTILINE,
)
_TOKEN = re.compile(
    r"\s*(?:(?P<header>(?:\.\w+\s+)*\.(?:entry|func)\b[^{;]*;?)"
    r"|(?P<brace>[{}])|(?P<label>[$\w]+):(?!:)|(?P<statement>[^;]*);)"
)
_VARIABLE = re.compile(
    r"\.(?P<type>[busf]\d+)\s+(?P<name>[\w$%]+)\s*(\[(?P<count>\d*)\])?\s*(=\s*(?P<values>.*))?$"
)
_ALIGNED = "__attribute__((aligned(16)))"


class _Module:
    def __init__(self, ptx):
        self.lines = ['#include "kernel.h"']
        self.entries, self.depth, self.shared_bytes, self.prologue = [], 0, 0, ""
        self.synchronises = bool(re.search(r"\b(bar|barrier|shfl|vote|redux|[a-z]+matrix)\.", ptx))
        self.has_own_data = False

    def header(self, text):
        if ".extern" in text:  # printing and assertions, which are faults
            return
        name = c_name(re.search(r"\.(?:entry|func)\s*(?:\([^)]*\))?\s*([\w$]+)", text)[1])
        parameters = [c_name(found) for found in re.findall(r"([\w$]+)(?:\[\d*\])?\s*[,)]", text)]
        self.prologue = "u64 carry = 0;"
        if ".entry" in text:
            self.entries.append(name)
            self.lines.append(f"static void {name}(char **arguments)")
            for at, parameter in enumerate(parameters):
                self.prologue += f" char *{parameter} = arguments[{at}];"
        else:
            listed = ", ".join(f"char *{parameter}" for parameter in parameters)
            self.lines.append(f"static void {name}({listed}){';' * text.endswith(';')}")

    def brace(self, text):
        self.lines.append(text + (self.prologue if self.depth == 0 else ""))
        self.depth += 1 if text == "{" else -1

    def label(self, text):
        self.lines.append(f"{c_name(text)}:;")

    def statement(self, text):
        if text.startswith(".reg"):
            self._registers(text)
        elif text.startswith("."):
            self._variable(text)
        elif guarded := re.fullmatch(r"@(\S+) (.*)", text):
            self.lines.append(f"if ({raw(guarded[1])}) {{ {to_c(guarded[2], self.has_own_data)} }}")
        elif text:
            self.lines.append(to_c(text, self.has_own_data))

    def _registers(self, text):
        """`%r<3>` declares %r0, %r1 and %r2."""
        for declared in re.sub(r"^(\.\w+\s*)+", "", text).split(","):
            stem, _, count = c_name(declared.strip()).rstrip(">").partition("<")
            names = [f"{stem}{number}" for number in range(int(count))] if count else [stem]
            self.lines.append(f"u64 {', '.join(names)};")

    def _variable(self, text):
        found = _VARIABLE.search(text)
        name, count = c_name(found["name"]), int(found["count"] or 1)
        bits = bits_of(found["type"])
        if ".shared" in text and ".extern" in text:
            self.lines.append(f"enum {{ {name} = STATIC_SHARED }};")
        elif ".shared" in text:  # its name stands for its offset
            self.lines.append(f"enum {{ {name} = {self.shared_bytes} }};")
            self.shared_bytes += -(-count * bits // 128) * 16
        else:
            values = re.findall(r"[^{},\s]+", found["values"] or "")
            initial = f" = {{{', '.join(map(raw, values))}}}" if values else ""
            storage = "static " if self.depth == 0 else ""
            self.lines.append(
                f"{storage}{C_TYPES[f'u{bits}']} {name}[{count}] {_ALIGNED}{initial};"
            )
            self.has_own_data |= ".global" in text and bool(values) and count > 1


def translate(ptx):
    """C that exports a `Kernel` named `kernel_NAME` for each entry."""
    ptx = _IGNORED.sub("", _COMMENT.sub("", ptx))
    module, at = _Module(ptx), 0
    while token := _TOKEN.match(ptx, at):
        getattr(module, token.lastgroup)(" ".join(token[token.lastgroup].split()))
        at = token.end()
    about = f"{int(module.synchronises)}, {module.shared_bytes}"
    exports = [f"Kernel kernel_{name} = {{{name}, {about}}};" for name in module.entries]
    return "\n".join(module.lines + exports)
