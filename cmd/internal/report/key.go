package report

import (
	"fmt"
	"slices"
	"strings"
)

// A Key is something by which samples are told apart, and a column. Besides the
// constants, "field:NAME" is a field of a tracepoint.
type Key string

// The keys.
const (
	Symbol  Key = "symbol"  // the function
	File    Key = "file"    // the program, library or JIT file
	Line    Key = "line"    // the source position
	Command Key = "command" // the name of the thread
	Thread  Key = "thread"  // its name and its ID
	CPU     Key = "cpu"
	Data    Key = "data" // the variable that the sampled code used, or else the address
	Cgroup  Key = "cgroup"
	Wait    Key = "wait" // slept, preempted or running
)

const fieldPrefix = "field:"

var allKeys = Keys{Symbol, File, Line, Command, Thread, CPU, Data, Cgroup, Wait}

// perfKeys gives our key for each of perf's names.
var perfKeys = map[string]Key{"sym": Symbol, "dso": File, "srcline": Line, "comm": Command, "tid": Thread, "pid": Thread, "symbol_daddr": Data}

// ofCode reports whether k can differ along a stack.
func (k Key) ofCode() bool { return k == Symbol || k == File || k == Line }

// ofSample reports whether k can differ between the samples of a thread.
func (k Key) ofSample() bool { return !k.ofCode() && k != Command && k != Thread }

// field returns the name of the field that k stands for, if it does.
func (k Key) field() (name string, ok bool) { return strings.CutPrefix(string(k), fieldPrefix) }

func (k Key) heading() string {
	if name, ok := k.field(); ok {
		return name
	}
	if k == CPU {
		return "CPU"
	}
	return strings.ToUpper(string(k[:1])) + string(k[1:])
}

// Keys is a list of keys, and a flag value written like "command,file".
type Keys []Key

// Set adds the keys that text lists.
func (ks *Keys) Set(text string) error {
	for name := range strings.SplitSeq(text, ",") {
		if name == "overhead" {
			continue // perf's key for the order that rows always have
		}
		k, ok := perfKeys[name]
		if !ok {
			k = Key(name)
		}
		if field, ok := k.field(); !allKeys.has(k) && (!ok || field == "") {
			return fmt.Errorf("%q is not one of %s and field:NAME", name, strings.Join(KeyNames(), ", "))
		}
		if !ks.has(k) {
			*ks = append(*ks, k)
		}
	}
	return nil
}

// String returns the list in a form that Set takes.
func (ks *Keys) String() string { return strings.Join(ks.names(), ",") }

// Type names the kind of value in a command's help.
func (*Keys) Type() string { return "KEYS" }

func (ks *Keys) has(k Key) bool { return slices.Contains(*ks, k) }

func (ks *Keys) names() (names []string) {
	for _, k := range *ks {
		names = append(names, string(k))
	}
	return names
}

// KeyNames returns the names of all keys but the fields.
func KeyNames() []string { return allKeys.names() }
