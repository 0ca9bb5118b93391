"""The `openai` runner: any endpoint that speaks one of OpenAI's APIs."""

from workbench.common.errors import SetupError
from workbench.runners.api.runner import ModelRunner
from workbench.scenario.example_model import EXAMPLE_MODEL
from workbench.scenario.settings import OpenAISettings
from workbench.wire.providers import OPENAI
from workbench.wire.table import DIALECTS


class OpenAIRunner(ModelRunner):
    settings_model = OpenAISettings
    provider = OPENAI

    def __init__(self, settings: OpenAISettings) -> None:
        if not settings.model and not settings.base_url:
            raise SetupError(
                "`model` is missing.",
                key="model",
                fix=f'Add one, such as model = "{EXAMPLE_MODEL}".',
            )
        super().__init__(settings, DIALECTS[settings.api])
