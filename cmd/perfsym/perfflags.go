package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// A perfFlag says what becomes of flags of perf's that a command does not have
// itself. They work on the command line, but only docs/command.md lists them.
//
// In names, commas separate flags, and each has a long name, a short one or
// both, as in "--force -f, --stdio".
type perfFlag struct {
	names   string
	means   string // our flag, or FLAG=VALUE
	instead string // why it is refused, and the nearest thing that we have
}

// accepted returns flags without a value that ask for what we always do.
func accepted(names string) perfFlag { return perfFlag{names: names} }

// spelled returns other names for our flag of the given long name. With
// "FLAG=VALUE", they take no value and give it that one.
func spelled(names, ours string) perfFlag { return perfFlag{names: names, means: ours} }

// refused returns flags that would change the result, and that we do not have.
// instead ends a message, as in "use perfsym dump".
func refused(names, instead string) perfFlag { return perfFlag{names: names, instead: instead} }

// perfFlagKind is the annotation that marks a flag from a table as "taken" or "refused".
const perfFlagKind = "perf"

// perfFlags adds the flags of a table to cmd, after its own. A name that cmd
// already has keeps its meaning.
func perfFlags(cmd *cobra.Command, table ...perfFlag) {
	set := cmd.Flags()
	for _, row := range table {
		for names := range strings.SplitSeq(row.names, ",") {
			f := row.define(set)
			for name := range strings.FieldsSeq(names) {
				long, isLong := strings.CutPrefix(name, "--")
				if isLong && set.Lookup(long) == nil {
					f.Name = long
				} else if !isLong && set.ShorthandLookup(name[1:]) == nil {
					f.Shorthand = name[1:]
				}
			}
			if f.Name == "" && f.Shorthand != "" {
				f.Name = "-" + f.Shorthand // pflag needs a long name, and nobody can give this one
			}
			if f.Name != "" {
				set.AddFlag(f)
			}
		}
	}
	cmd.SetFlagErrorFunc(explainPerfFlag)
}

// define returns a hidden flag, as yet without a name, that does what p says.
func (p perfFlag) define(set *pflag.FlagSet) *pflag.Flag {
	f := &pflag.Flag{Hidden: true, NoOptDefVal: "true", Annotations: map[string][]string{perfFlagKind: {"taken"}}}
	ours, fixed, isFixed := strings.Cut(p.means, "=")
	switch {
	case p.instead != "":
		f.Annotations[perfFlagKind][0] = "refused"
		f.Value = action(func(string) error { return refusal(p.instead) })
	case ours != "" && !isFixed:
		f.NoOptDefVal = set.Lookup(ours).NoOptDefVal
		f.Value = action(func(value string) error { return set.Set(ours, value) })
	default:
		f.Value = action(func(value string) error {
			if value != "true" {
				return errors.New("it takes no value")
			}
			if isFixed {
				return set.Set(ours, fixed)
			}
			return nil
		})
	}
	return f
}

// An action is a flag's value that only does something when it is set.
type action func(string) error

func (a action) Set(value string) error { return a(value) }
func (action) String() string           { return "" }
func (action) Type() string             { return "" }

// A refusal says what to use in place of a flag.
type refusal string

func (r refusal) Error() string { return string(r) }

// explainPerfFlag rewords what pflag says of a flag from a table.
func explainPerfFlag(_ *cobra.Command, err error) error {
	invalid, ok := errors.AsType[*pflag.InvalidValueError](err)
	if !ok {
		return err
	}
	if ours, ok := errors.AsType[*pflag.InvalidValueError](invalid.Unwrap()); ok {
		return ours
	}
	if instead, ok := errors.AsType[refusal](err); ok {
		return fmt.Errorf("perf's %s is not supported; %w", strings.Join(flagNames(invalid.GetFlag()), ", "), instead)
	}
	return err
}

// flagNames returns the ways to write f.
func flagNames(f *pflag.Flag) (names []string) {
	if f.Shorthand != "" {
		names = append(names, "-"+f.Shorthand)
	}
	if !strings.HasPrefix(f.Name, "-") {
		names = append(names, "--"+f.Name)
	}
	return names
}

// samplePerfFlags is the table for every command that reads samples.
var samplePerfFlags = []perfFlag{
	accepted("--force -f"), // we never ask who owns a recording
	spelled("--comms -c", "comm"),
	spelled("-C", "cpu"),
	spelled("-k", "vmlinux"),
	spelled("--inline", "no-inline=false"),
	spelled("--demangle", "no-demangle=false"),
	refused("--dump-raw-trace -D, --dump-unsorted-raw-trace", "perfsym dump prints the raw records"),
	refused("--itrace, --no-itrace", "Arm SPE traces are always decoded, and others never; --spe-event and --event choose samples"),
	refused("--stitch-lbr", "for deeper stacks, record with --call-graph fp or dwarf"),
	refused("--demangle-kernel", "kernel names are as the kernel lists them; c++filt demangles text"),
	refused("--addr2line, --unwind-style", "perfsym reads DWARF itself; --no-lines turns lines off"),
	refused("--verbose -v", "the summary says why names are missing, and perfsym buildid where files were found"),
}
