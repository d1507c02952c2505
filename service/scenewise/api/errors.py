"""This is the one place where an exception becomes an HTTP reply."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from scenewise.domain.photos import Photo, PhotoChanged
from scenewise.errors import InvalidRequest, ServiceError

_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}


class ErrorDetail(BaseModel):
    message: str = Field(examples=["There is no collection named 'holiday'. Adding a photo creates it."])
    type: str = Field(examples=["invalid_request_error"])
    param: str | None = Field(examples=["name"])
    code: str = Field(examples=["not_found"])


class ErrorReply(BaseModel):
    error: ErrorDetail


class ChangedReply(ErrorReply):
    photo: Photo = Field(description="The photo as it is now.")


def handle_errors(app: FastAPI) -> None:
    async def handle(_: Request, error: Exception) -> JSONResponse:
        response = error_response(error)
        if response.status_code != 500:
            release_traceback(error)
        return response

    for kind in (ServiceError, RequestValidationError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, handle)


def release_traceback(error: Exception) -> None:
    """A traceback's frames hold the upload, in a cycle that the garbage collector may be slow to find."""
    error.__traceback__ = error.__cause__ = error.__context__ = None


@contextmanager
def validating() -> Iterator[None]:
    """Report the faults of a body that a route validates itself, as FastAPI reports those of any other."""
    try:
        yield
    except ValidationError as error:
        faults = [{**fault, "loc": ("body", *fault["loc"])} for fault in error.errors(include_input=False)]
        raise RequestValidationError(faults) from error


def error_response(error: Exception) -> JSONResponse:
    status, detail = describe_error(error)
    headers = _HEADERS.get(status) or (error.headers if isinstance(error, HTTPException) else None)
    reply = (
        ChangedReply(error=detail, photo=error.photo)
        if isinstance(error, PhotoChanged)
        else ErrorReply(error=detail)
    )
    return JSONResponse(reply.model_dump(mode="json"), status, headers)


def describe_error(error: Exception) -> tuple[int, ErrorDetail]:
    match error:
        case ServiceError():
            status, code, message, param = error.status, error.code, str(error), error.param
        case HTTPException(__cause__=ServiceError() as cause):
            return describe_error(cause)  # FastAPI wraps whatever is raised while it reads a JSON body.
        case HTTPException(status_code=status):
            code, param = HTTPStatus(status).name.lower(), None
            message = f"{error.detail}. The routes are listed at /docs."
        case RequestValidationError():
            return describe_error(_first_fault(error))
        case ClientDisconnect():
            return describe_error(InvalidRequest("The request was cut short."))
        case _:
            return describe_error(ServiceError("The server failed on this request. Its log has the cause."))
    kind = "server" if status >= 500 else "rate_limit" if status == 429 else "invalid_request"
    return status, ErrorDetail(message=message, type=f"{kind}_error", param=param, code=code)


def _first_fault(error: RequestValidationError) -> InvalidRequest:
    """The message does not quote the input, which may be large."""
    fault = error.errors()[0]
    if not (names := [part for part in fault["loc"][1:] if isinstance(part, str)]):
        return InvalidRequest("The body must be a JSON object, sent as Content-Type: application/json.")
    return InvalidRequest(f"{names[0][:40]}: {fault['msg'].removeprefix('Value error, ')}.", names[0][:40])
