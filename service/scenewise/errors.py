"""Errors whose message is written for the user. `api.errors` turns them into HTTP replies."""


class ServiceError(Exception):
    """The base of this package's errors. `param` names the part of the request that is at fault."""

    status, code = 500, "internal_error"

    def __init__(self, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.param = param


class StartupError(ServiceError):
    """A command cannot start with these settings or this data folder."""

    code = "cannot_start"


class InvalidRequest(ServiceError):
    status, code = 400, "invalid_request"


class TooLarge(InvalidRequest):
    status, code = 413, "too_large"


class Unauthorized(ServiceError):
    status, code = 401, "invalid_api_key"


class Forbidden(ServiceError):
    status, code = 403, "forbidden"


class NotFound(ServiceError):
    status, code = 404, "not_found"


class Stalled(ServiceError):
    """A request's body stopped arriving."""

    status, code = 408, "request_timeout"


class ModelMismatch(ServiceError):
    """A collection's vectors come from another search model."""

    status, code = 409, "model_mismatch"


class Conflict(ServiceError):
    """A change would overwrite another photo."""

    status, code = 409, "conflict"


class Changed(ServiceError):
    """A photo, or a selection of photos, is no longer as the caller last saw it."""

    status, code = 412, "precondition_failed"


class Overloaded(ServiceError):
    """A bounded queue is full. The same request may succeed soon."""

    status, code = 429, "overloaded"


class Unavailable(ServiceError):
    """The models are still loading, or the database cannot be used."""

    status, code = 503, "unavailable"


class DatabaseBusy(Unavailable):
    """The database did not answer, or gave no turn. What was sent to it is not at fault."""


class Raced(Unavailable):
    """Another transaction took the same id first, or each was waiting for the other."""


class ModelUnavailable(ServiceError):
    """A model that is loaded on first use could not be downloaded or built. Waiting will not mend it."""

    status, code = 503, "model_unavailable"


class BucketUnavailable(Unavailable):
    """Object storage does not answer, or is busy."""


class BucketRefused(ServiceError):
    """Object storage said no, for the reason that S3 names in `s3_code`. Waiting will not mend it."""

    status, code = 503, "bucket_refused"

    def __init__(self, message: str, param: str | None = None, *, s3_code: str = "") -> None:
        super().__init__(message, param)
        self.s3_code = s3_code


class DatabaseDamaged(ServiceError):
    """Unlike `Unavailable`, this does not pass, so nobody should try again."""

    code = "database_damaged"


class DiskFull(ServiceError):
    status, code = 507, "disk_full"
