"""The `anthropic` runner: Anthropic's Messages API."""

from workbench.common.errors import SetupError
from workbench.runners.api.runner import ModelRunner
from workbench.scenario.settings import HttpSettings
from workbench.wire.messages import MESSAGES


class AnthropicRunner(ModelRunner):
    settings_model = HttpSettings
    provider = MESSAGES.provider

    def __init__(self, settings: HttpSettings) -> None:
        if not settings.model:
            raise SetupError('`model` is missing. Add one, such as model = "claude-sonnet-5".')
        super().__init__(settings, MESSAGES)
