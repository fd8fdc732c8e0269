"""One PTX instruction as C. An opcode that no kernel of ours or CuPy's has needed is refused."""

import re
from dataclasses import dataclass

C_TYPES = {"pred": "u8", "f32": "float", "f64": "double"} | {
    f"{kind}{bits}": f"{'s' if kind == 's' else 'u'}{bits}"
    for kind in "bus"
    for bits in (8, 16, 32, 64)
}
_WIDER = {"u16": "u32", "s16": "s32", "u32": "u64", "s32": "s64"}
_WIDEST = {"u64": "unsigned __int128", "s64": "__int128"}
_OPERAND = re.compile(r"\{[^}]*\}|\([^)]*\)|\[[^\]]*\]|[^,\s][^,]*")
_SPECIAL = {
    "%laneid": "running.lane",
    "%dynamic_smem_size": "running.dynamic_shared",
    "WARP_SZ": "WARP",
}
_HANDLERS = {}


def bits_of(kind):
    return 8 if kind == "pred" else int(kind[1:])


def c_name(name):
    return re.sub(r"[%$]", "_", name)


def raw(operand):
    """An operand's bits."""
    if operand.startswith("!"):
        return f"(!{raw(operand[1:])})"
    if special := re.fullmatch(r"%(n?tid|n?ctaid)\.([xyz])", operand):
        return f"running.{special[1]}[{'xyz'.index(special[2])}]"
    if re.match(r"0[fFdD][0-9a-fA-F]{8}", operand):
        return f"0x{operand[2:]}UL"
    if re.match(r"-?\d", operand):
        return f"(u64){operand.rstrip('U')}UL"
    return _SPECIAL.get(operand, f"(u64){c_name(operand)}")


def read(operand, kind):
    if kind == "pred":
        return f"({raw(operand)} != 0)"
    return f"as_{kind}({raw(operand)})" if kind[0] == "f" else f"(({C_TYPES[kind]}){raw(operand)})"


def write(operand, kind, value):
    if operand in ("_", ""):
        return ""
    if kind == "pred":
        return f"{c_name(operand)} = ({value}) & 1;"
    convert = f"from_{kind}" if kind[0] == "f" else f"({C_TYPES[kind]})"
    return f"{c_name(operand)} = {convert}({value});"


def parts(operand):
    """Of a vector or a list of parameters. A plain operand is its own only part."""
    return re.findall(r"[^{}(),\s]+", operand)


@dataclass
class Instruction:
    opcode: str
    modifiers: list[str]
    operands: list[str]
    has_own_data: bool  # whether a global address may lie in the module, outside the arena

    def __post_init__(self):
        self.kinds = [modifier for modifier in self.modifiers if modifier in C_TYPES]
        self.kind = self.kinds[-1] if self.kinds else ""
        self.is_float = self.kind.startswith("f")
        self.bits = bits_of(self.kind) if self.kind else 0

    def __getitem__(self, at):
        """An operand's value, as the instruction's type."""
        value = read(self.operands[at], self.kind)
        return f"flush_subnormal({value})" if self.kind == "f32" and self.has("ftz") else value

    def has(self, *wanted):
        """The first of these modifiers that is present."""
        return next((modifier for modifier in self.modifiers if modifier in wanted), None)

    def gives(self, value, kind=None):
        return write(self.operands[0], kind or self.kind, value)

    def math(self, function, *arguments):
        return f"{function}{'f' * (self.kind == 'f32')}({', '.join(arguments)})"


def to_c(text, has_own_data):
    head, _, rest = text.partition(" ")
    opcode, *modifiers = head.split(".")
    if opcode not in _HANDLERS or any(re.fullmatch(r"b?f16.*|f32x2", each) for each in modifiers):
        raise NotImplementedError(f"the emulator lacks the instruction: {text}")
    operands = [operand.strip() for operand in _OPERAND.findall(rest)]
    return _HANDLERS[opcode](Instruction(opcode, modifiers, operands, has_own_data))


def handles(*opcodes):
    def register(handler):
        _HANDLERS.update(dict.fromkeys(opcodes, handler))
        return handler

    return register


# Control


@handles("bra")
def _branch(op):
    return f"goto {c_name(op.operands[0])};"


@handles("ret")
def _return(op):
    return "return;"


@handles("trap")
def _trap(op):
    return 'fault("a trap"); return;'


@handles("call")
def _call(op):
    """The result, if there is one, is passed as the first parameter."""
    name = next(operand for operand in op.operands if not operand.startswith("("))
    if name in ("__assertfail", "vprintf"):
        return f'fault("a call of {name}");'
    passed = [c_name(part) for each in op.operands if each.startswith("(") for part in parts(each)]
    return f"{c_name(name)}({', '.join(passed)});"


# Threads


@handles("bar", "barrier")
def _barrier(op):
    return f"meet_lanes({raw(op.operands[0])}, 0);" if op.has("warp") else "wait_for_block();"


@handles("shfl")
def _shuffle(op):
    result, _, in_range = op.operands[0].partition("|")
    value = f"shuffle(SHUFFLE_{op.modifiers[1]}, {op[1]}, {op[2]}, {op[3]}, {op[4]}, &in_range)"
    return (
        f"{{ u64 in_range; {write(result, 'b32', value)} {write(in_range, 'pred', 'in_range')} }}"
    )


@handles("vote")
def _vote(op):
    mask, vote = raw(op.operands[2]), read(op.operands[1], "pred")
    yes, no = f"ballot({mask}, {vote})", f"ballot({mask}, !{vote})"
    return op.gives({"ballot": yes, "any": f"{yes} != 0", "all": f"{no} == 0"}[op.modifiers[1]])


# Memory


def _address(operand):
    base, _, offset = operand.strip("[] ").replace(" ", "").partition("+")
    return f"({raw(base)} + ({offset or 0}L))"


def _access(op, operand, count, loads, body):
    """Runs `body` with `cell` pointing to the checked address of `count` values."""
    address, size = _address(operand), count * op.bits // 8
    if any(modifier.startswith("shared") for modifier in op.modifiers):
        address = f"shared_address({address}, {size})"
    elif not op.has("param", "local", "const"):
        must_be_allocated = int(bool(op.has("global")) and not op.has_own_data)
        address = f"device_address({address}, {size}, {int(loads)}, {must_be_allocated})"
    return f"{{ {C_TYPES[op.kind]} *cell = (void *){address}; {' '.join(body)} }}"


@handles("ld")
def _load(op):
    body = [write(part, op.kind, f"cell[{at}]") for at, part in enumerate(parts(op.operands[0]))]
    return _access(op, op.operands[1], len(body), True, body)


@handles("st")
def _store(op):
    values = parts(op.operands[1])
    body = [f"cell[{at}] = {read(part, op.kind)};" for at, part in enumerate(values)]
    return _access(op, op.operands[0], len(body), False, body)


_ATOMICS = {
    "add": "old + {0}",
    "min": "old < {0} ? old : {0}",
    "max": "old > {0} ? old : {0}",
    "or": "old | {0}",
    "exch": "{0}",
    "cas": "old == {0} ? {1} : old",
}


@handles("atom", "red")
def _atomic(op):
    results, address, *given = op.operands if op.opcode == "atom" else ["_", *op.operands]
    body, results = [], parts(results)
    for at, values in enumerate(zip(*map(parts, given), strict=True)):
        new = _ATOMICS[op.has(*_ATOMICS)].format(*(read(value, op.kind) for value in values))
        keep = write(results[at % len(results)], op.kind, "old")
        body.append(f"{{ {C_TYPES[op.kind]} old = cell[{at}]; cell[{at}] = {new}; {keep} }}")
    return _access(op, address, len(body), False, body)


@handles("ldmatrix", "stmatrix")
def _move_matrices(op):
    """Eight lanes give the rows of each 8 x 8 matrix, and every lane holds two cells of it."""
    if op.has("trans"):
        raise NotImplementedError("the emulator lacks transposed matrix moves")
    registers, address = op.operands if op.opcode == "ldmatrix" else op.operands[::-1]
    moves = []
    for at, register in enumerate(parts(registers)):
        cell = f"((u32 *)shared_address(rows[{8 * at} + running.lane / 4], 16))[running.lane % 4]"
        loads = op.opcode == "ldmatrix"
        moves.append(write(register, "b32", cell) if loads else f"{cell} = {raw(register)};")
    rows = f"const u64 *rows = meet_lanes(-1, {_address(address)});"
    return f"{{ {rows} {' '.join(moves)} meet_lanes(-1, 0); }}"


@handles("cvta")
def _convert_address(op):
    shift = f"{'-' if op.has('to') else '+'} (u64)shared_memory" if op.has("shared") else ""
    return op.gives(f"{op[1]} {shift}")


# Moves and conversions


@handles("mov")
def _move(op):
    """It also packs a vector into a wider register, and unpacks one."""
    targets, sources = map(parts, op.operands)
    width = op.bits // max(len(targets), len(sources))
    if len(targets) > 1:
        cut = [
            write(part, f"u{width}", f"whole >> {at * width}") for at, part in enumerate(targets)
        ]
        return f"{{ u64 whole = {raw(sources[0])}; {' '.join(cut)} }}"
    if len(sources) > 1:
        placed = [
            f"(u64){read(part, f'u{width}')} << {at * width}" for at, part in enumerate(sources)
        ]
        return op.gives(" | ".join(placed))
    return write(targets[0], op.kind, read(sources[0], op.kind))


_TO_WHOLE = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
_TOWARDS = {"rz": "0", "rm": "-INFINITY", "rp": "INFINITY"}


@handles("cvt")
def _convert(op):
    target, value = op.kinds[0], op[1]
    if rounding := op.has(*_TO_WHOLE):
        value = f"{_TO_WHOLE[rounding]}({value})"
    if op.is_float and target[0] != "f":  # saturates, and NaN gives 0
        signed = target[0] == "s"
        high = 2 ** (bits_of(target) - signed) - 1
        low = -(high + 1) * signed
        clamped = f"x != x ? 0 : x < {low}.0L ? {low}.0L : x > {high}.0L ? {high}.0L : x"
        value = f"({{ long double x = {value}; {clamped}; }})"
    elif op.has("sat"):
        value = f"fmin(fmax({value}, 0), 1)"
    elif target == "f32" and (rounding := op.has(*_TOWARDS)):
        value = f"round_towards({value}, {_TOWARDS[rounding]})"
    return op.gives(value, target)


# Comparisons

_RELATIONS = {"eq": "==", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_RELATIONS |= {"lo": "<", "ls": "<=", "hi": ">", "hs": ">="}
_LOGIC = {"and": "&", "or": "|", "xor": "^"}


@handles("setp")
def _compare(op):
    name, x, y = op.modifiers[0], op[1], op[2]
    unordered = f"({x} != {x} || {y} != {y})"
    tests = {key: f"{x} {sign} {y}" for key, sign in _RELATIONS.items()}
    tests |= {"ne": f"{x} < {y} || {x} > {y}", "nan": unordered, "num": f"!{unordered}"}
    test = tests[name] if name in tests else f"{unordered} || {tests[name.removesuffix('u')]}"
    logic = op.has(*_LOGIC)
    joined = f" {_LOGIC[logic]} {read(op.operands[3], 'pred')}" if logic else ""
    result, _, opposite = op.operands[0].partition("|")
    results = write(result, "pred", f"holds{joined}") + write(opposite, "pred", f"!holds{joined}")
    return f"{{ int holds = {test}; {results} }}"


@handles("selp")
def _select(op):
    return op.gives(f"{raw(op.operands[3])} ? {op[1]} : {op[2]}")


@handles("testp")
def _classify(op):
    tests = {"finite": "isfinite", "infinite": "isinf", "notanumber": "isnan", "normal": "isnormal"}
    return op.gives(f"{tests[op.modifiers[0]]}({op[1]}) != 0", "pred")


# Arithmetic


def _rounded(op, exact, nearest):
    rounding = op.kind == "f32" and op.has(*_TOWARDS)
    return op.gives(f"round_towards({exact}, {_TOWARDS[rounding]})" if rounding else nearest)


@handles("add", "sub", "addc", "subc")
def _add(op):
    sign = "+" if op.opcode.startswith("add") else "-"
    if op.opcode.endswith("c") or op.has("cc"):
        x, y = (read(operand, f"u{op.bits}") for operand in op.operands[1:])
        carried = "carry" if op.opcode.endswith("c") else "0"
        keep = f"carry = sum >> {op.bits} & 1;" if op.has("cc") else ""
        total = f"unsigned __int128 sum = (unsigned __int128){x} {sign} {y} {sign} {carried};"
        return f"{{ {total} {keep} {op.gives('sum')} }}"
    return _rounded(op, f"(long double){op[1]} {sign} {op[2]}", f"{op[1]} {sign} {op[2]}")


@handles("mul", "mad", "fma")
def _multiply(op):
    if op.is_float and op.opcode == "mul":
        return _rounded(op, f"(long double){op[1]} * {op[2]}", f"{op[1]} * {op[2]}")
    if op.is_float:
        exact = f"(long double){op[1]} * {op[2]} + {op[3]}"
        return _rounded(op, exact, op.math("fma", op[1], op[2], op[3]))
    if op.has("cc"):
        raise NotImplementedError("the emulator lacks products with a carry")
    kind = _WIDER[op.kind] if op.has("wide") else op.kind
    product = f"({(_WIDER | _WIDEST)[op.kind]}){op[1]} * {op[2]}"
    product = f"({product} >> {op.bits})" if op.has("hi") else product
    return op.gives(
        product + (f" + {read(op.operands[3], kind)}" if op.opcode == "mad" else ""), kind
    )


@handles("div", "rem")
def _divide(op):
    quotient = f"{op[1]} {'/' if op.opcode == 'div' else '%'} {op[2]}"
    return op.gives(quotient if op.is_float else f"{op[2]} ? {quotient} : -1")


@handles("min", "max")
def _extreme(op):
    if op.is_float:
        return op.gives(op.math(f"f{op.opcode}", op[1], op[2]))
    return op.gives(f"{op[1]} {'<' if op.opcode == 'min' else '>'} {op[2]} ? {op[1]} : {op[2]}")


@handles("abs")
def _absolute(op):
    return op.gives(op.math("fabs", op[1]) if op.is_float else f"{op[1]} < 0 ? -{op[1]} : {op[1]}")


@handles("copysign")
def _copy_sign(op):
    return op.gives(op.math("copysign", op[2], op[1]))


_UNARY = {
    "neg": "-{}",
    "not": "~{}",
    "rcp": "1 / {}",
    "sqrt": "sqrt({})",
    "rsqrt": "1 / sqrt({})",
    "ex2": "exp2({})",
    "lg2": "log2({})",
    "popc": "__builtin_popcountl({})",
}


@handles(*_UNARY)
def _unary(op):
    return op.gives(_UNARY[op.opcode].format(op[1]))


# Bits


@handles(*_LOGIC)
def _logic(op):
    return op.gives(f"{op[1]} {_LOGIC[op.opcode]} {op[2]}")


@handles("shl", "shr")
def _shift(op):
    count = read(op.operands[2], "u32")
    shifted = f"(u64){op[1]} << {count}" if op.opcode == "shl" else f"{op[1]} >> {count}"
    keeps_sign = op.opcode == "shr" and op.kind[0] == "s"
    emptied = f"{op[1]} >> {op.bits - 1}" if keeps_sign else "0"
    return op.gives(f"{count} < {op.bits} ? {shifted} : {emptied}")


@handles("shf")
def _funnel_shift(op):
    count = f"({op[3]} & 31)" if op.has("wrap") else f"({op[3]} > 32 ? 32 : {op[3]})"
    both = f"((u64){op[2]} << 32 | {op[1]})"
    return op.gives(f"{both} << {count} >> 32" if op.has("l") else f"{both} >> {count}")


@handles("bfe")
def _extract_bits(op):
    start, length = (f"({raw(operand)} & 255)" for operand in op.operands[2:])
    at_top = f"({op.kind[0]}64)((u64)({op[1]} >> {start}) << (64 - {length}))"
    return op.gives(f"{length} ? {at_top} >> (64 - {length}) : 0")


@handles("bfi")
def _insert_bits(op):
    start, length = map(raw, op.operands[3:])
    mask = f"(((1UL << {length}) - 1) << {start})"
    return op.gives(f"({op[2]} & ~{mask}) | ((u64){op[1]} << {start} & {mask})")


@handles("clz")
def _leading_zeros(op):
    return op.gives(f"{op[1]} ? __builtin_clzl({op[1]}) - {64 - op.bits} : {op.bits}", "u32")


@handles("prmt")
def _permute(op):
    return op.gives(f"permute_bytes({op[1]}, {op[2]}, {op[3]})")
