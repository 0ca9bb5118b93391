"""The official SDKs' types for a request and for a `usage`, in each API."""

from anthropic.types import Usage as AnthropicUsage
from anthropic.types import message_create_params
from anthropic.types.beta import BetaMessageDeltaUsage, BetaUsage
from anthropic.types.beta import message_create_params as beta_messages
from openai.types import CompletionUsage
from openai.types.beta import response_create_params as beta_responses
from openai.types.chat import completion_create_params
from openai.types.responses import ResponseUsage, response_create_params

REQUESTS = {
    "chat": [completion_create_params.CompletionCreateParamsBase],
    "responses": [x.ResponseCreateParamsBase for x in (response_create_params, beta_responses)],
    "messages": [x.MessageCreateParamsBase for x in (message_create_params, beta_messages)],
}
USAGES = {
    "chat": [CompletionUsage],
    "responses": [ResponseUsage],
    "messages": [AnthropicUsage, BetaUsage, BetaMessageDeltaUsage],
}
