package report

import (
	"fmt"
	"slices"
	"strings"
)

// A Key is something by which samples are told apart, and a column.
type Key uint8

// The keys.
const (
	Symbol  Key = iota // the function
	File               // the program, library or JIT file
	Line               // the source position
	Command            // the name of the thread
	Thread             // its name and its ID
	numKeys
)

// keyNames lists our name for each key, then perf's.
var keyNames = [numKeys][]string{
	Symbol:  {"symbol", "sym"},
	File:    {"file", "dso"},
	Line:    {"line", "srcline"},
	Command: {"command", "comm"},
	Thread:  {"thread", "tid", "pid"},
}

// String returns the name of k.
func (k Key) String() string { return keyNames[k][0] }

// Keys is a list of keys, and a flag value written like "command,file".
type Keys []Key

// Set adds the keys that text lists.
func (ks *Keys) Set(text string) error {
	for name := range strings.SplitSeq(text, ",") {
		i := slices.IndexFunc(keyNames[:], func(names []string) bool { return slices.Contains(names, name) })
		if i < 0 {
			return fmt.Errorf("%q is not one of %s", name, strings.Join(KeyNames(), ", "))
		}
		if !ks.has(Key(i)) {
			*ks = append(*ks, Key(i))
		}
	}
	return nil
}

// String returns the list in a form that Set takes.
func (ks *Keys) String() string {
	names := make([]string, len(*ks))
	for i, k := range *ks {
		names[i] = k.String()
	}
	return strings.Join(names, ",")
}

// Type names the kind of value in a command's help.
func (*Keys) Type() string { return "KEYS" }

func (ks *Keys) has(k Key) bool { return slices.Contains(*ks, k) }

// KeyNames returns the names of all keys.
func KeyNames() []string {
	names := make([]string, numKeys)
	for k := range numKeys {
		names[k] = k.String()
	}
	return names
}
