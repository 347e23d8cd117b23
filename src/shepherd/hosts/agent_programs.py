"""The agent CLIs that are installed on this machine."""

from collections.abc import Mapping

from shepherd.domain.agent_definitions import AgentDefinition
from shepherd.domain.errors import ToolFailed
from shepherd.domain.responses import AgentProvider
from shepherd.providers import registry as providers
from shepherd.providers.programs import ProgramFinder, dotted
from shepherd.providers.protocol import Provider


class AgentPrograms:
    def __init__(
        self,
        commands: Mapping[str, str],
        env: Mapping[str, str],
        definitions: Mapping[str, AgentDefinition],
    ) -> None:
        """``commands`` has the executables that the user has set, by provider."""
        self._commands, self._env, self.definitions = commands, env, definitions
        self._finders: dict[object, ProgramFinder] = {}

    def named(self, name: str) -> Provider:
        return providers.named(name, self.definitions)

    def known(self) -> list[Provider]:
        return [*map(self.named, (*providers.BUILT_IN, *self.definitions))]

    def finder(self, provider: Provider) -> ProgramFinder:
        if (program := provider.program) not in self._finders:
            command = self._commands.get(provider.name)
            self._finders[program] = ProgramFinder(program, command, self._env)
        return self._finders[program]

    async def describe(self, provider: Provider) -> AgentProvider:
        version = note = None
        try:
            version = dotted((await self.finder(provider).find()).version) or None
        except ToolFailed as error:
            note = str(error)
        return {
            "name": provider.name,
            "title": provider.program.title,
            "installed": note is None,
            "version": version,
            "note": note,
            "features": sorted(provider.features),
            "models": list(provider.models),
            "efforts": list(provider.efforts),
            "modes": {str(name): meaning for name, meaning in provider.modes.items()},
        }
