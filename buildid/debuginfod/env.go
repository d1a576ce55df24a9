package debuginfod

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net/http"
	"os"
	"regexp"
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
// They are read as leniently as there. A number ends at its first character that
// is no digit, so "1.5" is 1 and "none" is 0. A headers file that is missing, and
// a line of it that is no header, are ignored. Having no URLs is no error either.
func FromEnv() (*Client, error) {
	c := &Client{CacheDir: os.Getenv("DEBUGINFOD_CACHE_PATH")}
	var errs []error
	number := func(name string, unset, limit int64) int64 {
		s := strings.TrimSpace(os.Getenv(name))
		if s == "" {
			return unset
		}
		n, _ := strconv.ParseInt(leadingNumber.FindString(s), 10, 64) // 0 for none, and the nearest for one too large
		return max(0, min(n, limit))
	}
	c.Timeout = time.Duration(number("DEBUGINFOD_TIMEOUT", 90, math.MaxInt32)) * time.Second
	if c.Timeout == 0 {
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
		if c.Header, err = readHeaders(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, fmt.Errorf("debuginfod: DEBUGINFOD_HEADERS_FILE: %w", err))
		}
	}
	if errs != nil {
		return nil, errors.Join(errs...)
	}
	return c, nil
}

var (
	leadingNumber = regexp.MustCompile(`^[-+]?[0-9]+`)
	headerName    = regexp.MustCompile("^[-\\w!$%&'*+.^`|~]+$") // a token of HTTP, less the # of comments
)

func readHeaders(name string) (http.Header, error) {
	text, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	h := make(http.Header)
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		if key, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok && headerName.MatchString(key) {
			h.Add(key, strings.TrimSpace(value))
		}
	}
	return h, nil
}
