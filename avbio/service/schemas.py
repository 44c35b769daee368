"""The bodies of requests and answers, as the OpenAPI description gives them."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from avbio.gallery.attempts import Kind, Status

MOST_NAME_CHARACTERS = 250
Name = Annotated[str, Field(min_length=1, max_length=MOST_NAME_CHARACTERS)]


class Answer(BaseModel):
    """An error has these fields. A result also has those of the library's, such as its score."""

    model_config = ConfigDict(extra="allow")

    passed: bool = Field(description='True only for "live" or "accept".')
    verdict: Literal["live", "spoof", "accept", "reject", "undecided", "error"]
    reason: str
    message: str


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a mistyped option must not be dropped in silence


class Named(_Strict):
    name: Name


class _WithPhrase(_Strict):
    language: str | None = Field(None, description="Of the phrase, such as es.")
    words: list[str] | Literal["english"] | None = Field(
        None, description="Draw the phrase from these, in place of digits."
    )


class ChallengeRequest(_WithPhrase, Named):
    expires_in: float = Field(120, description="Seconds.")


class Challenge(BaseModel):
    id: str
    phrase: str


class AttemptRequest(_WithPhrase):
    kind: Kind
    name: Name | None = Field(None, description="Needed for a sign-up or a login.")
    phrase: bool = Field(True, description="A check may go without one.")
    unique: bool = Field(False, description="Refuse to sign up someone who has another name.")
    twin: Name | None = Field(None, description="For a sign-up: an identical twin's name.")


class Opened(BaseModel):
    id: str = Field(description="Keep it on your server, with the person's session.")
    token: str = Field(description="For the browser. It serves one connection.")
    expires_in: float = Field(description="Seconds within which the browser must connect.")


class Attempt(BaseModel):
    kind: Kind
    name: str | None
    status: Status
    passed: bool
    result: Answer | None
