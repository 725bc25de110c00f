"""The package and the MCP tools still have all that each release had."""

import asyncio
import dataclasses
import inspect
import typing
from pathlib import Path

from conftest import PROGRAM
from mcp import Client, StdioServerParameters

import skledger

PROJECT = Path(__file__).parents[2]
REQUIRES = " requires "


def assert_nothing_is_lost(name, facts):
    """It leaves today's record where the next release can be frozen from."""
    today = PROJECT / "target/tmp/frozen-cli" / name
    today.parent.mkdir(parents=True, exist_ok=True)
    today.write_text("".join(f"{fact}\n" for fact in sorted(facts)))
    records = list(PROJECT.glob(f"tests/frozen/cli/*/{name}"))
    assert records
    for record in records:
        released = set(record.read_text().splitlines())
        # An argument may become optional, and only what is new may require a new one.
        assert [fact for fact in released - facts if REQUIRES not in fact] == []
        assert [fact for fact in facts - released if fact.split(REQUIRES)[0] + " can be called" in released] == []


def facts_of_function(name, function):
    facts = set()
    parameters = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    for position, parameter in enumerate(parameters):
        if parameter.kind == parameter.VAR_POSITIONAL:
            facts.add(f"{name} takes any number of values from position {position}")
            continue
        if parameter.kind == parameter.POSITIONAL_OR_KEYWORD:
            facts.add(f"{name} takes {parameter.name} at position {position}")
        if parameter.default is parameter.empty:
            facts.add(f"{name}{REQUIRES}{parameter.name}")
        else:
            facts.add(f"{name} takes {parameter.name}={parameter.default!r}")
    facts.add(f"{name} can be called")
    facts.add(f"{name} returns {function.__annotations__['return']}")
    return facts


def facts_of_class(name, kind):
    facts = set()
    if dataclasses.is_dataclass(kind):
        facts |= {f"{name}.{one.name}: {one.type}" for one in dataclasses.fields(kind) if not one.name.startswith("_")}
    for member, value in vars(kind).items():
        if inspect.isfunction(value) and not member.startswith("_"):
            facts |= facts_of_function(f"{name}.{member}", value)
        elif isinstance(value, property):
            facts.add(f"{name}.{member}: {value.fget.__annotations__['return']}")
    return facts


def test_the_package_keeps_its_names_arguments_and_attributes():
    facts = facts_of_function("open", skledger.open)
    for name in skledger.__all__:
        facts.add(f"skledger has {name}")
        if inspect.isclass(getattr(skledger, name)):
            facts |= facts_of_class(name, getattr(skledger, name))
    for name, value in vars(skledger.errors).items():
        if inspect.isclass(value) and issubclass(value, skledger.SkledgerError):
            facts.add(f"errors.{name} has the code {value.code!r}")
    facts |= {f"SkledgerError has {name}" for name in vars(skledger.SkledgerError("message"))}
    facts |= {f"Actor may be {name}" for name in typing.get_args(skledger.Actor)}
    assert_nothing_is_lost("python.txt", facts)


def facts_of_schema(path, schema, definitions):
    if "$ref" in schema:
        schema = definitions[schema["$ref"].split("/")[-1]]
    facts = {f"{path}: {schema['type']}"}
    for name, of_property in schema.get("properties", {}).items():
        facts |= facts_of_schema(f"{path}.{name}", of_property, definitions)
    if "items" in schema:
        facts |= facts_of_schema(f"{path}[]", schema["items"], definitions)
    return facts


def test_the_mcp_tools_keep_their_arguments_and_keys(home):
    async def list_tools():
        async with Client(StdioServerParameters(command=str(PROGRAM), args=["mcp"], env=home.env)) as client:
            return await client.list_tools()

    facts = set()
    for tool in asyncio.run(list_tools()).tools:
        facts.add(f"{tool.name} can be called")
        facts |= {f"{tool.name}{REQUIRES}{name}" for name in tool.input_schema.get("required", [])}
        for side, schema in [("takes", tool.input_schema), ("gives", tool.output_schema)]:
            facts |= facts_of_schema(f"{tool.name} {side} $", schema, schema.get("$defs", {}))
    assert_nothing_is_lost("mcp.txt", facts)
