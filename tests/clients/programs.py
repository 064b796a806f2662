"""The Python and the JavaScript client behind one interface, so that a test runs on both.

A method has the Python client's name, takes JSON and gives JSON. Neither client really waits between retries.
"""

from types import SimpleNamespace

from pydantic.alias_generators import to_camel

from masheev_django.client import Client, MasheevError, Turn, connection

from .node import BUILT_CLIENT, Thrown


class Refused(Exception):
    def __init__(self, error):
        super().__init__(error.message)
        self.code, self.status, self.message = error.code, error.status, error.message


def tool(name, *, returns=None, raises=None, manual=False, parameters=None, **more):
    """A tool as data. It returns `returns` or raises `raises`, and with `manual` it has no implementation."""
    function = {"name": name, "description": f"Use {name}.", "parameters": parameters or {"type": "object"}}
    behaviour = None if manual else {"returns": returns, "raises": raises}
    return {"type": "function", "function": function, "behaviour": behaviour, **more}


class PythonProgram:
    def __init__(self, stack, monkeypatch, url, key, **options):
        self.runs, self.pauses = [], []
        monkeypatch.setattr(connection, "time", SimpleNamespace(sleep=self.pauses.append))
        try:
            self._conversations = stack.enter_context(Client(url, key, **options)).conversations
        except MasheevError as error:
            raise Refused(error) from error

    def __call__(self, method, *args, **options):
        if method in ("approve", "decline"):
            args = Turn.model_validate(args[0]), *args[1:]
        if "client_tools" in options:
            options["client_tools"] = [self._implemented(**each) for each in options["client_tools"]]
        try:
            answer = getattr(self._conversations, method)(*args, **options)
        except MasheevError as error:
            raise Refused(error) from error
        return answer and answer.wire()

    def _implemented(self, behaviour, **definition):
        def implementation(**arguments):
            self.runs.append([definition["function"]["name"], arguments])
            if behaviour["raises"] is not None:
                raise OSError(behaviour["raises"])
            return behaviour["returns"]

        return definition | {"implementation": behaviour and implementation}


_CONNECT = """
const { MasheevClient } = await load(bundle);
const { inbox: peerId, ...rest } = options;
const { conversations } = new MasheevClient(rest);
const program = { runs: [], pauses: [] };

globalThis.realTimeout ??= setTimeout;
globalThis.setTimeout = (callback, ms, ...more) => {
  const isPause = ms < 60_000 && new Error().stack.split("\\n")[2].includes(bundle);
  if (isPause) program.pauses.push(ms / 1000);
  return realTimeout(callback, isPause ? 0 : ms, ...more);
};

const implemented = ({ behaviour, ...definition }) => ({
  ...definition,
  implementation: behaviour && ((args) => {
    program.runs.push([definition.function.name, args]);
    if (behaviour.raises !== null) throw new Error(behaviour.raises);
    return behaviour.returns;
  }),
});
program.call = (method, [first, second], named) => {
  const options = { ...named, peerId, clientTools: named.clientTools?.map(implemented) };
  const messages = typeof first === "string" ? [{ role: "user", content: first }] : first;
  const single = {
    create: { ...options, messages },
    sendMessage: { ...options, conversationId: first, content: second },
    resumeMessage: { conversationId: first, toolResult: second },
    list: named,
  }[method];
  return single ? conversations[method](single) : conversations[method](first, second);
};
return (globalThis.programs ??= []).push(program) - 1;
"""


class JavaScriptProgram:
    def __init__(self, node, url, key, **options):
        self._node = node
        self._index = self._run(_CONNECT, bundle=BUILT_CLIENT, options=_camel(url=url, token=key, **options))

    def __call__(self, method, *args, **options):
        source = f"return programs[{self._index}].call(...given)"
        return self._run(source, given=[to_camel(method), args, _camel(**options)])

    @property
    def runs(self):
        return self._run(f"return programs[{self._index}].runs")

    @property
    def pauses(self):
        return self._run(f"return programs[{self._index}].pauses")

    def _run(self, source, **values):
        try:
            return self._node.run(source, **values)
        except Thrown as error:
            raise Refused(error) from error


def _camel(**options):
    return {to_camel(name): value for name, value in options.items()}
