package main

import (
	"io"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/testenv"
)

func subcommand(t *testing.T, name string) *cobra.Command {
	t.Helper()
	cmd, _, err := newRoot(&app{console: console.New("perfsym", io.Discard)}).Find([]string{name})
	if err != nil {
		t.Fatal(err)
	}
	cmd.InheritedFlags() // merges them into cmd.Flags
	return cmd
}

func TestPerfSpellings(t *testing.T) {
	in := fixture.Program(t)
	const ld = "ld;main;emit 1\nld;main;parse;lex 1\n"
	for args, want := range map[string]string{
		"--force":                           programStacks,
		"-fc ld":                            ld,
		"--comms ld,none":                   ld,
		"--comms=ld --comm cc":              programStacks,
		"-S emit,none":                      "ld;main;emit 1\n",
		"--symbols main":                    "", // only a caller
		"--dsos none":                       "",
		"--no-demangle --demangle --inline": programStacks,
		"-c file://" + tempFile(t, "names", []byte("ld\nnone\n")): ld,
	} {
		if got := succeed(t, append([]string{"folded", in}, strings.Fields(args)...)...).stdout; got != want {
			t.Errorf("folded %s gave\n%swant\n%s", args, got, want)
		}
	}
}

func TestPerfFlagsRefused(t *testing.T) {
	for args, want := range map[string]string{
		"script -D":            "perf's -D, --dump-raw-trace is not supported; perfsym dump",
		"script --itrace=i1ms": "perf's --itrace is not supported; ",
		"script -s x.py":       "--json",
		"script -C x":          `invalid argument "x" for "--cpu" flag`,
		"script --force=false": "it takes no value",
	} {
		o := execute(t.Context(), nil, strings.Fields(args)...)
		if o.status != exitUsage || !strings.Contains(o.stderr, want) {
			t.Errorf("%s: status %d and %q, want %d and %q", args, o.status, o.stderr, exitUsage, want)
		}
	}
}

// checkKnowsPerfFlags checks that a command takes or refuses each flag in the
// help of perf's command of that name.
func checkKnowsPerfFlags(t *testing.T, name string) {
	t.Helper()
	help, _ := exec.CommandContext(t.Context(), testenv.Tool(t, "perf"), name, "-h").CombinedOutput() // its status is never 0
	found := regexp.MustCompile(`(?m)^ {4}(?:-(\w)|  )(?:(?:, |  )--([\w-]+))?`).FindAllStringSubmatch(string(help), -1)
	if len(found) < 20 {
		t.Fatalf("too few flags in the help of perf %s:\n%s", name, help)
	}
	flags := subcommand(t, name).Flags()
	for _, m := range found {
		if m[1] != "" && flags.ShorthandLookup(m[1]) == nil || m[2] != "" && flags.Lookup(m[2]) == nil {
			t.Errorf("%s neither takes nor refuses %s", name, strings.TrimSpace(m[0]))
		}
	}
}

// The help leaves these flags out, so the manual is their only record.
func TestManualListsPerfFlagsThatAreTaken(t *testing.T) {
	_, manual, _ := strings.Cut(string(testenv.ReadFile(t, "../../docs/command.md")), "\n## perf's flags\n")
	manual, _, _ = strings.Cut(manual, "\n## ")
	for _, command := range []string{"record", "report", "script"} {
		subcommand(t, command).Flags().VisitAll(func(f *pflag.Flag) {
			if kind := f.Annotations[perfFlagKind]; kind == nil || kind[0] != "taken" {
				return
			}
			for _, name := range flagNames(f) {
				if !strings.Contains(manual, "`"+name+"`") {
					t.Errorf("the table of perf's flags lacks %s of %s", name, command)
				}
			}
		})
	}
}
