package debuginfod

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// FromEnv returns a Client set up as elfutils would be by these variables:
//
//	DEBUGINFOD_URLS          URLs, separated by spaces
//	DEBUGINFOD_CACHE_PATH    CacheDir
//	DEBUGINFOD_TIMEOUT       Timeout, in seconds; zero or less means no limit
//	DEBUGINFOD_MAXTIME       MaxTime, in seconds
//	DEBUGINFOD_MAXSIZE       MaxSize
//	DEBUGINFOD_RETRY_LIMIT   Retries; 2 if unset
//	DEBUGINFOD_HEADERS_FILE  a file that gives Header, as lines of "Name: value"
//
// A value that cannot be used is an error, but having no URLs is not.
func FromEnv() (*Client, error) {
	c := &Client{CacheDir: os.Getenv("DEBUGINFOD_CACHE_PATH")}
	var errs []error
	number := func(name string, unset, limit int64) int64 {
		s := strings.TrimSpace(os.Getenv(name))
		if s == "" {
			return unset
		}
		n, err := strconv.ParseInt(s, 10, 64)
		if err != nil {
			errs = append(errs, fmt.Errorf("debuginfod: %s is %q, not a whole number", name, s))
		}
		return max(0, min(n, limit))
	}
	if c.Timeout = time.Duration(number("DEBUGINFOD_TIMEOUT", 90, math.MaxInt32)) * time.Second; c.Timeout == 0 {
		c.Timeout = -1
	}
	c.MaxTime = time.Duration(number("DEBUGINFOD_MAXTIME", 0, math.MaxInt32)) * time.Second
	c.MaxSize = number("DEBUGINFOD_MAXSIZE", 0, math.MaxInt64)
	c.Retries = int(number("DEBUGINFOD_RETRY_LIMIT", 2, math.MaxInt32))

	for s := range strings.FieldsSeq(os.Getenv("DEBUGINFOD_URLS")) {
		switch {
		case s == "ima:enforcing":
			errs = append(errs, errors.New("debuginfod: DEBUGINFOD_URLS has ima:enforcing, but signatures cannot be checked; set it without that word"))
		case !strings.HasPrefix(s, "ima:") && !slices.Contains(c.URLs, s):
			c.URLs = append(c.URLs, s)
		}
	}
	if name := os.Getenv("DEBUGINFOD_HEADERS_FILE"); name != "" {
		var err error
		if c.Header, err = readHeaders(name); err != nil {
			errs = append(errs, fmt.Errorf("debuginfod: DEBUGINFOD_HEADERS_FILE: %w", err))
		}
	}
	if errs != nil {
		return nil, errors.Join(errs...)
	}
	return c, nil
}

func readHeaders(name string) (http.Header, error) {
	text, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	h := make(http.Header)
	for i, line := range strings.Split(strings.TrimPrefix(string(text), "\ufeff"), "\n") {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		key, value, ok := strings.Cut(line, ":")
		if !ok || key == "" || strings.ContainsAny(key, " \t") {
			// The line is not quoted, since it may hold a secret.
			return nil, fmt.Errorf(`%s:%d: line is not of the form "Name: value"`, name, i+1)
		}
		h.Add(key, strings.TrimSpace(value))
	}
	return h, nil
}
