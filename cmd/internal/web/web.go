// Package web serves pprof's interface for a profile, to this machine alone.
package web

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/google/pprof/driver"
	"github.com/google/pprof/profile"

	"github.com/perfsym/perfsym/cmd/internal/console"
)

// Listen listens on a TCP address such as "localhost:8080". With no host it
// means 127.0.0.1, and with port 0 any free port. Other hosts than loopback are
// refused: the interface has no login and shows source files.
func Listen(address string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if host == "" || strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if !isLoopback(host) {
		return nil, fmt.Errorf("%s is not a loopback address; to look from another machine, forward the port with ssh -L", host)
	}
	return net.Listen("tcp", net.JoinHostPort(host, port))
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(strings.Trim(host, "[]")).IsLoopback()
}

// Options configure [Serve].
type Options struct {
	Browser    bool   // open the page in the user's browser
	SourcePath string // where to look for source files, as for pprof -source_path
}

// Serve tells c the address of the page, and serves it on l until ctx ends.
// Then it returns nil. It may change p. Because pprof keeps its settings in
// global variables, only one call may run at a time.
func Serve(ctx context.Context, l net.Listener, p *profile.Profile, c *console.Console, o Options) error {
	if len(p.Sample) == 0 {
		return errors.New("there are no samples to show")
	}
	hideSpecialFiles(p, o.SourcePath)
	return driver.PProf(&driver.Options{
		Flagset: flags{"http": l.Addr().String(), "source_path": o.SourcePath},
		Fetch:   finished{p},
		Sym:     finished{p},
		Obj:     noBinaries{},
		UI:      ui{c, o.Browser},
		HTTPServer: func(args *driver.HTTPServerArgs) error {
			server := &http.Server{Handler: handler(args.Handlers), ReadHeaderTimeout: 10 * time.Second}
			defer context.AfterFunc(ctx, func() { server.Close() })()
			if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		},
	})
}

func handler(pages map[string]http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host, _, err := net.SplitHostPort(r.Host)
		if err != nil {
			host = r.Host
		}
		// A web page can reach loopback by pointing its own name there.
		if !isLoopback(host) {
			http.Error(w, "use the address localhost", http.StatusForbidden)
		} else if page := pages[r.URL.Path]; page != nil {
			page.ServeHTTP(w, r)
		} else {
			http.NotFound(w, r)
		}
	})
}
