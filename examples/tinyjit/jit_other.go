//go:build !linux || !amd64

package main

import "errors"

func run() error { return errors.New("this example generates code for linux/amd64 only") }
