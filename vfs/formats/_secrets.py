"""Recognising secrets: in place of a `${VARIABLE}`, or in running text."""

import re

MASK = "[secret]"

# A key's lines may be indented, quoted, escaped in JSON or joined by spaces.
_GAP = r"(?:[\s>]|\\{1,4}[nr])"
_BREAK = rf"[ \t]*+(?:[\r\n]|\\{{1,4}}[nr]){_GAP}*+"
_BASE64 = r"(?:[A-Za-z0-9+/=]|\\/)"
_KEY_HEADER = r"(?:Proc-Type|DEK-Info): \S[\w,-]*+|(?:Version|Comment|Charset): [^\r\n\\]{0,200}"
_KEY_LINE = rf"{_BASE64}{{40,}}+|(?=(?:[a-z0-9+/]{{0,40}}+[A-Z]){{4}}){_BASE64}{{16,}}+"
_KEY_END = rf"{_GAP}*+-----END [A-Z ]{{0,40}}-----"
# Without an END line, only what looks like a key counts, since what follows may be prose.
_PRIVATE_KEY = (
    rf"-----BEGIN [A-Z ]{{0,20}}PRIVATE KEY(?: BLOCK)?-*+(?:{_GAP}*+(?:{_KEY_HEADER}))*+"
    rf"(?:(?:{_BREAK}{_BASE64}++)++{_KEY_END}"
    rf"|(?:{_GAP}*+(?:{_KEY_LINE}))++(?:(?:{_GAP}++{_BASE64}++){{0,2}}{_KEY_END}"
    rf"|{_BREAK}(?=[A-Za-z]++[0-9+/=]|[0-9+/]++[A-Za-z=]|[A-Za-z][a-z]*+[A-Z]++[a-z])"
    rf"{_BASE64}++(?={_BREAK}|[ \t]*+$))?)"
)
# The two long patterns are compiled on first use, which keeps every command's start quick.
_WELL_KNOWN = (
    r"(?a)(?:(?<![A-Za-z0-9-])|(?<=\\[nt]))"  # also after an escape in JSON, or a Chinese character
    r"(?:sk-(?=[\w-]{0,200}[A-Z\d])[\w-]{16,}|[sr]k_(?:live|test)_\w{10,}|gh[pousr]_\w{20,}"
    r"|github_pat_\w{20,}|glpat-[\w-]{16,}|xox[a-z]-[\w-]{10,}|A[KS]IA[0-9A-Z]{16}|AIza[\w-]{30,}"
    r"|(?:hf|npm|vfs)_[A-Za-z0-9]{30,}|lsv2_\w{30,}|pypi-Ag[\w-]{30,}"
    r"|eyJ[\w-]{10,500}\.eyJ[\w-]*(?:\.[\w-]+)?)"
    rf"|{_PRIVATE_KEY}"
)
_KEY = r"(?i:token|secret|password|passwd|(?:api|access|secret|private)[_-]?key)"
_STAND_IN = re.compile(r"\$\{|\$[A-Z_]+$|\{\{|<.*>$|\[secret\]|(?i:your[_ -])")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[^\s(\[]{8,}")
_EXAMPLE = re.compile(
    r"(?i)example|sample|dummy|fake|test|your|xxx|\.\.\.|123|abc|passw|secret|changeme"
)
# Text with none of these is passed over, which is far quicker than the patterns.
# Each starts with one fixed character, which a search finds at the speed of memory.
_SIGNS = [
    re.compile(sign).search
    for sign in (
        r"_(?:live|test|pat|(?<=gh._)|(?<=hf_)|(?<=npm_)|(?<=vfs_)|(?<=lsv2_))",
        r"-(?:BEGIN|Ag|(?<=sk-)|(?<=glpat-)|(?<=xox.-))",
        r"A(?:[KS]IA|Iza)",
        r"J(?<=eyJ)",
    )
]
_LEAD_INS = ":// bearer basic token secret passw key".split()
# Chinese and Japanese put no space after a value, and nor do dashes and curly quotes.
_PROSE = r"\u00a0\u2000-\u206f\u2e80-\ud7ff\uff00-\uffef"
# A value without quotes stops before the next setting, and leaves the sentence its punctuation.
_BARE = rf"(?:(?![;,]\w{{1,40}}=|</)[^\s\"'`\\%s{_PROSE}])+(?<![.,;:)\]}}>*])"
# Each of these is a lead-in, which stays, and a value.
_ANNOUNCED = (
    rf"(?a)(://[^/:@\s]{{0,200}}:)([^/@\s{_PROSE}]{{1,500}})(?=@)"
    r"|((?i:bearer|authorization: basic) )((?=[\w.~+/=-]{0,200}\d)[\w.~+/=-]{16,}(?<!\.))"
    rf"|({_KEY}\\?[\"']? ?[:=] ?\\?[\"'])([^\"'\\\n]{{1,500}}+(?=[\"'\\])|{_BARE % ''})"
    rf"|({_KEY}=)(<[^\s>]{{0,200}}>|[\u3040-\ud7ff][^\s\"'&\\]*|{_BARE % '&'})"
    # In a sentence, the word after "password:" is a secret only if it looks like one.
    rf"|({_KEY}(?: = |: ))((?=[!-~]{{0,200}}\d)(?=\S{{8}})(?!<\S*>){_BARE % ''})"
)
_SECRET_NAME = re.compile(
    r"(?:token|secret|password|passwd|api[_-]?key|[_-]key|\bkey|credentials?|authorization)$", re.I
)
_EMBEDDED = re.compile(r"://[^/:@\s]{0,200}:([^/@\s]{1,500})@|(?:^|[?&\s])([\w-]{1,60})=([^&\s]+)")
_PLACEHOLDER = re.compile(r"\$|\{env:|\{file:|^<.*>$|your[_ -]|^/|^\./", re.IGNORECASE)
_SHORTEST = 6
_LONGEST_EXAMPLE = 300


def holds_secret(name: str, value: str) -> bool:
    """`name` is the variable, header or flag that `value` is given for."""
    if re.search(_WELL_KNOWN, value) or (_SECRET_NAME.search(name) and _is_literal(value)):
        return True
    return any(
        _is_literal(password) if password else _SECRET_NAME.search(key) and _is_literal(given)
        for password, key, given in _EMBEDDED.findall(value)
    )


def mask(text: str) -> str:
    """Return the text with each secret in a well-known form replaced by a mark."""

    def keep_lead_in(match: re.Match[str]) -> str:
        lead_in, value = filter(None, match.groups())
        return (
            lead_in + MASK if len(value) >= _SHORTEST and not _STAND_IN.match(value) else match[0]
        )

    return re.sub(_ANNOUNCED, keep_lead_in, re.sub(_WELL_KNOWN, MASK, text))


def likely_secrets(text: str) -> dict[int, str]:
    """Return secrets by where they start. It finds fewer than `mask`, to spare false alarms."""
    lowered, found = text.lower(), {}
    for match in re.finditer(_WELL_KNOWN, text) if any(sign(text) for sign in _SIGNS) else ():
        # A long key spells one of these words by chance.
        if len(match[0]) > _LONGEST_EXAMPLE or not re.search(r"(?i)example|xxx|your", match[0]):
            found[match.start()] = match[0]
    for match in re.finditer(_ANNOUNCED, text) if any(map(lowered.__contains__, _LEAD_INS)) else ():
        value = match[group := match.lastindex or 0]
        if _RANDOM.fullmatch(value) and not _STAND_IN.match(value) and not _EXAMPLE.search(value):
            found.setdefault(match.start(group), value)
    return dict(sorted(found.items()))


def _is_literal(value: str) -> bool:
    return len(value) >= _SHORTEST and not _PLACEHOLDER.search(value)
