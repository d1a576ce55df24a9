//go:build !linux

package jitdump

import (
	"errors"
	"io"
	"os"
	"time"
)

var start = time.Now()

func mark(*os.File) (io.Closer, error) { return nil, errors.ErrUnsupported }

func now() uint64 { return uint64(time.Since(start)) }
