"""The grammar reads names, strings and headers as LLVM does."""

import ctypes

from hypothesis import given
from hypothesis import strategies as some

from parpm.llvm.capi import library, llvm
from parpm.llvm.symbols import Symbol
from parpm.shards.text.grammar import escape, exact_names, parse_attributes, referenced_names
from parpm.shards.text.listing import Listing
from parpm.shards.text.tokens import lexed, plain, tokenise
from parpm.support.ir_strings import unescape
from tests.shards.text.modules import KEYS, NAMES, STRINGS, modules, parsed, printed, seeded, spelt

# LLVMLinkage and LLVMVisibility.
LINKAGES = {0: b"", 2: b"linkonce", 3: b"linkonce_odr", 5: b"weak", 6: b"weak_odr", 8: b"internal", 9: b"private"}
VISIBILITIES = (b"", b"hidden ", b"protected ")


def ask(function, symbol, result=ctypes.c_int):
    return ctypes.CFUNCTYPE(result, ctypes.c_void_p)((f"LLVM{function}", library()))(symbol.pointer)


def symbols_of(module):
    for kind in ("Global", "Function"):
        pointer = getattr(llvm, f"GetFirst{kind}")(module.pointer)
        while pointer:
            yield kind, Symbol(module, pointer)
            pointer = getattr(llvm, f"GetNext{kind}")(pointer)


@seeded(200)
@given(NAMES)
def test_a_name_is_escaped_as_llvm_prints_it(name):
    listing = Listing.scan(printed(b"@%s = global i8 0" % spelt(name)))
    assert list(listing.symbols) == [escape(name)]
    assert unescape(escape(name)) == name


@seeded(150)
@given(STRINGS.filter(lambda string: string.strip(b"\0")))
def test_a_string_is_one_token_whatever_it_holds(string):
    text = printed(b"@v = global { [%d x i8], ptr } { [%d x i8] c%s, ptr @v }" % (*[len(string)] * 2, spelt(string)))
    line = Listing.scan(text).text(b"v")
    own, token, used = tokenise(line)[1::2]
    assert (own, unescape(token), used) == (b"@v", string, b"@v")
    assert exact_names(line) == [b"v", b"v"]


@seeded(100)
@given(some.dictionaries(KEYS, NAMES, min_size=1, max_size=3))
def test_string_attributes_are_read_back(attributes):
    given_ = b" ".join(b"%s=%s" % (spelt(key), spelt(value)) for key, value in attributes.items())
    listing = Listing.scan(printed(b"declare void @f() " + given_))
    found = {unescape(b'"%s"' % each.name): each.value for each in parse_attributes(listing.attributes(b"#0"))}
    assert {key: unescape(b'"%s"' % value) for key, value in found.items()} == attributes


@seeded(50)
@given(modules())
def test_tokenising_loses_nothing_and_finds_only_symbols(text):
    assert b"".join(tokenise(text)) == plain(lexed(text)) == text
    listing = Listing.scan(text)
    for name in listing.symbols:
        symbol = listing.text(name)
        names = [token[1:].removesuffix(b"(") for token in tokenise(symbol)[1::2] if token.startswith(b"@")]
        assert names == exact_names(symbol) and names[0] == name
        assert set(names) <= listing.symbols.keys() & set(referenced_names(symbol))


@seeded(50)
@given(modules())
def test_headers_say_what_llvm_says(text):
    listing, symbols = Listing.scan(text), list(symbols_of(parsed(text)))
    assert list(map(unescape, listing.symbols)) == [symbol.name for _, symbol in symbols]
    for name, (kind, symbol) in zip(listing.symbols, symbols, strict=True):
        header = listing.header(name)
        properties = header.properties()
        assert header.linkage == LINKAGES[ask("GetLinkage", symbol)]
        assert header.is_local == listing.is_local(name) == symbol.is_local
        assert header("visibility") == VISIBILITIES[ask("GetVisibility", symbol)]
        assert bool(header("unnamed")) == bool(ask("GetUnnamedAddress", symbol))
        assert unescape(properties.get(b"section", b"")) == (ask("GetSection", symbol, ctypes.c_char_p) or b"")
        assert int(properties.get(b"align", 0)) == ask("GetAlignment", symbol)
        assert (b"comdat" in properties) == bool(ask("GetComdat", symbol, ctypes.c_void_p))
        if kind == "Function":
            assert (header.kind, header.is_variadic) == ("function", True)
        else:
            assert header.kind == ("constant" if ask("IsGlobalConstant", symbol) else "global")
            assert bool(header("thread")) == bool(ask("IsThreadLocal", symbol))
