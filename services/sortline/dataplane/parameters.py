"""Request parameters, whether they arrive in a query, a form, JSON or a gRPC message."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from sortline.core.errors import ErrorCode, SortlineError, format_validation_errors
from sortline.schemas.inference import InferenceOptions
from sortline.schemas.inspections import InspectionOptions
from sortline.schemas.periods import validate_iso_time
from sortline.schemas.sorting import SortOptions

OPTION_NAMES = frozenset(InferenceOptions.model_fields)


class RequestMetadata(BaseModel):
    """Fields that are copied to the response and do not affect the result."""

    site: str | None = Field(None, max_length=200, description="Where it was taken. Echoed.")
    taken_at: Annotated[str, AfterValidator(validate_iso_time)] | None = Field(
        None, description="When it was taken, in ISO 8601. Echoed."
    )

    def get_metadata(self) -> dict[str, str]:
        """Return those of `site` and `taken_at` that are set."""
        metadata = {"site": self.site, "taken_at": self.taken_at}
        return {name: value for name, value in metadata.items() if value is not None}


class SortParameters(RequestMetadata, SortOptions):
    """The parameters of a sort request."""

    log: bool = Field(
        True,
        description="Whether the image counts as a load in the server's results log. "
        "Send `false` for a video frame or a test image.",
    )


class InspectionParameters(InspectionOptions):
    """The parameters of a request that records an inspection."""

    log: bool = Field(True, description="Whether a new record is also added to the results log.")


class PredictParameters(RequestMetadata, InferenceOptions):
    """The parameters of a request to one model."""

    version: str | None = Field(None, description="By default, the model's default version.")
    charset: str | None = Field(
        None, max_length=40, description="Regressors: a CSV's encoding, such as `gb18030`."
    )

    def get_options(self) -> InferenceOptions:
        """Return the parameters that affect inference."""
        names = self.model_fields_set & OPTION_NAMES
        return InferenceOptions(**{name: getattr(self, name) for name in names})


class NoParameters(BaseModel):
    """Rejects unknown parameters, as its subclasses do."""

    model_config = ConfigDict(extra="forbid")


def merge_parameters(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Return the (name, value) pairs as a dict. Raise 422 if a name has two different values."""
    values: dict[str, Any] = {}
    for name, value in pairs:
        if values.setdefault(name, value) not in [value]:  # unlike !=, `in` accepts the same NaN
            message = f"{name} is given twice, with different values."
            raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
    return values


def parse_parameters[Parameters: BaseModel](
    model_class: type[Parameters], pairs: Iterable[tuple[str, Any]]
) -> Parameters:
    """Validate (name, value) pairs as a `model_class`, or raise 422."""
    try:
        return model_class.model_validate(merge_parameters(pairs))
    except ValidationError as error:
        names = ", ".join(model_class.model_fields) or "none"
        message = f"{format_validation_errors(error.errors())} This route's parameters: {names}."
        raise SortlineError(ErrorCode.INVALID_PARAMETER, message) from None
