package s3

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/kinetrace/kinetrace/internal/codec/source"
)

// responseOf returns the response that caused err, or an empty one.
func responseOf(err error) *http.Response {
	if e, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && e.Response != nil && e.Response.Response != nil {
		return e.Response.Response
	}
	return &http.Response{}
}

func statusOf(err error) int { return responseOf(err).StatusCode }

// regionOf returns the region that a failed request's response gives for the bucket.
func regionOf(err error) string { return responseOf(err).Header.Get("X-Amz-Bucket-Region") }

// explain shortens one of the SDK's errors to its cause, and adds the next step.
func (c *client) explain(err error) *source.RemoteError {
	code, message := causeOf(err)
	if e, ok := errors.AsType[*retry.MaxAttemptsError](err); ok && e.Attempt > 1 {
		message += fmt.Sprintf(" (tried %d times)", e.Attempt)
	}
	status := statusOf(err)
	refused := status >= http.StatusBadRequest && status <= http.StatusForbidden
	switch {
	case code == "InvalidObjectState":
		message += "; restore it from the archive first"
	case status == http.StatusNotFound:
		message += "; check the name, and that the endpoint is " + cmp.Or(aws.ToString(c.Options().BaseEndpoint), "AWS")
	case refused && c.credentialsFrom == "":
		message += "; no credentials were found: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or AWS_PROFILE, " +
			"or pass --instance-credentials to use the machine's role"
	case refused:
		message += "; the credentials came from " + c.credentialsFrom
	}
	return &source.RemoteError{Message: message, Permanent: code == "AccessDenied" || code == "InvalidObjectState"}
}

// causeOf returns the server's error code, if it gave one, and a message without
// the operation names and request ids that the SDK wraps around it.
func causeOf(err error) (code, message string) {
	if e, ok := errors.AsType[smithy.APIError](err); ok {
		return e.ErrorCode(), strings.TrimSuffix(cmp.Or(e.ErrorMessage(), e.ErrorCode()), ".")
	}
	if e, ok := errors.AsType[*url.Error](err); ok {
		return "", e.Error()
	}
	return "", err.Error()
}
