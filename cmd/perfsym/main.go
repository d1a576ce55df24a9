// Perfsym turns Linux perf recordings into symbolized profiles, with the names
// of native, kernel and JIT code.
//
// Run "perfsym help" for its commands, or see docs/command.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/cmd/internal/job"
	"github.com/perfsym/perfsym/internal/guard"
)

// Exit statuses.
const (
	exitError       = 1
	exitUsage       = 2
	exitInterrupted = 130 // as a shell reports SIGINT
	exitClosedPipe  = 141 // and SIGPIPE
)

// commands make the subcommands. Each has a file of its name.
var commands = []func(*app) *cobra.Command{
	addr2lineCommand, annotateCommand, archiveCommand, buildidCommand, demoCommand, diffCommand,
	dumpCommand, foldedCommand, injectCommand, otlpCommand, pprofCommand, recordCommand,
	reportCommand, scriptCommand, symbolizeCommand, timelineCommand, webCommand,
}

// An app is what a command has of the outside world.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	console        *console.Console // for all messages; writes to stderr
}

// warn shows an exporter's warning.
func (a *app) warn(err error) { a.console.Warnf("%v", err) }

// A usageError is a mistake on the command line that a command finds itself.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// An exitStatus ends the program with that status and no message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() {
	job.TuneMemory()
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once, unless a job.Stream waits for it
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// run runs a command line and returns the exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr, console: console.New("perfsym", stderr)}
	root := newRoot(a)
	root.SetArgs(append([]string{}, withoutBareN(args)...)) // nil would mean os.Args

	// Whatever fails before a command starts is the command line's fault.
	started := false
	noteStart(root, &started)
	cmd, err := root.ExecuteContextC(ctx)
	a.console.EndProgress()
	a.console.EndWarnings()

	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	_, isUsage := errors.AsType[usageError](err)
	switch {
	case err == nil:
		return 0
	case !started:
		fmt.Fprintf(stderr, "perfsym: %v\nRun \"%s --help\" for usage.\n", err, cmd.CommandPath())
		return exitUsage
	case isUsage:
		a.console.Error(err)
		fmt.Fprintf(stderr, "Run \"%s --help\" for usage.\n", cmd.CommandPath())
		return exitUsage
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		a.console.Error(errors.New("interrupted"))
		return exitInterrupted
	}
	a.console.Error(err)
	return exitError
}

// noteStart makes each command note that it has started, and watch from then on
// whether it reads the file that it is to write.
func noteStart(cmd *cobra.Command, started *bool) {
	if runE := cmd.RunE; runE != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			if out := cmd.Flags().Lookup("output"); out != nil {
				defer guard.Watch(out.Value.String())()
			}
			return runE(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		noteStart(sub, started)
	}
}

func newRoot(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "perfsym",
		Short: "Turn Linux perf recordings into symbolized profiles",
		Long: `Perfsym turns Linux perf recordings into symbolized profiles. It names native,
kernel and JIT code by itself, with no "perf inject" and no other program.`,
		Example: `  perf record -g ./server        # writes perf.data, the default input
  perfsym report                 # the hottest functions
  perfsym web                    # a flame graph in the browser
  perfsym pprof -o cpu.pb.gz     # a profile for pprof`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.PersistentFlags().BoolVarP(&a.console.Quiet, "quiet", "q", false, "print no warnings, progress or summary")
	for _, newCommand := range commands {
		cmd := newCommand(a)
		cmd.Flags().SortFlags = false
		root.AddCommand(cmd)
	}
	return root
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
