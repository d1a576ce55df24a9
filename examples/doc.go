// Package examples has no code. Each directory below it is a small whole
// program that uses only the public API; docs/library.md lists them.
package examples
