package web

import (
	"net"
	"strings"
	"testing"
)

// The command's tests look at the pages.
func TestListenOnLoopbackOnly(t *testing.T) {
	for _, address := range []string{":0", "localhost:0", "127.0.0.1:0"} {
		l, err := Listen(address)
		if err != nil {
			t.Fatal(err)
		}
		if l.Close(); !l.Addr().(*net.TCPAddr).IP.IsLoopback() {
			t.Errorf("%s listens on %v", address, l.Addr())
		}
	}
	// The port is not one, so nothing listens even if the check of the host fails.
	for _, address := range []string{"0.0.0.0:99999", "[::]:99999"} {
		if _, err := Listen(address); err == nil || !strings.Contains(err.Error(), "not a loopback address") {
			t.Errorf("%s: got error %v", address, err)
		}
	}
}
