package main

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/internal/testenv"
)

// flagLine matches a flag in the help of cobra or of package flag: its short
// name, its long name, its value, and the mark of a value that may be left out.
var flagLine = regexp.MustCompile(`(?m)^ {2,6}(-\w\b)?(?:, )?(--[\w-]+)?( \w+)?(\[=)?`)

// flagsIn returns a line of internal/api/flags.txt for a command, and one for each flag in its help.
func flagsIn(command, help string) []string {
	lines := []string{command}
	for _, m := range flagLine.FindAllStringSubmatch(help, -1) {
		names := strings.TrimSpace(m[2] + " " + m[1])
		if m[2] == "-"+m[1] { // one letter, after either number of dashes
			names = m[1]
		}
		switch {
		case names == "": // an indented line of text
		case m[4] != "":
			lines = append(lines, command+" "+names+" [VALUE]")
		case m[3] != "":
			lines = append(lines, command+" "+names+" VALUE")
		default:
			lines = append(lines, command+" "+names)
		}
	}
	return lines
}

// checkListed compares a program's commands and flags with its lines in internal/api/flags.txt.
func checkListed(t *testing.T, program string, present []string) {
	t.Helper()
	listed := strings.Split(string(testenv.ReadFile(t, "../../internal/api/flags.txt")), "\n")
	for _, line := range listed {
		if first, _, _ := strings.Cut(line, " "); first == program && !slices.Contains(present, line) {
			t.Errorf("%q is gone, which breaks scripts", line)
		}
	}
	for _, line := range present {
		if !slices.Contains(listed, line) {
			t.Errorf("internal/api/flags.txt lacks the line: %s", line)
		}
	}
}

func TestFlagsAreKept(t *testing.T) {
	var out strings.Builder
	root := newRoot(&app{stdout: &out, stderr: &out, console: console.New("perfsym", &out)})
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	root.InitDefaultVersionFlag()

	var present []string
	var walk func(*cobra.Command)
	walk = func(cmd *cobra.Command) {
		present = append(present, flagsIn(cmd.CommandPath(), cmd.LocalFlags().FlagUsages())...)
		for _, sub := range cmd.Commands() {
			walk(sub)
		}
	}
	walk(root)
	checkListed(t, "perfsym", present)
}

func TestFlagsOfPerfToProfileAreKept(t *testing.T) {
	help, err := exec.CommandContext(t.Context(), testenv.Tool(t, "go"), "run", "../perf_to_profile", "-h").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, help)
	}
	checkListed(t, "perf_to_profile", flagsIn("perf_to_profile", string(help)))
}
