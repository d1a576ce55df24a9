// Package api holds the record of what the module promises to keep, and the
// tests of its import rules. It has no code; see docs/compatibility.md.
package api
