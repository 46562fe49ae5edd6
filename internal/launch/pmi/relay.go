package pmi

import (
	"bufio"
	"io"
)

// Serve lets a library in this process, such as an MPI, use the connection too, and returns when the
// library hangs up. A server takes one init and one finalize from a rank, so the library's are
// answered here. That also leaves Abort working after the library has finalized.
//
// Once the library has spoken, the client may only Abort or Finalize.
func (c *Client) Serve(library io.ReadWriteCloser) {
	defer func() { _ = library.Close() }()
	for lines := bufio.NewScanner(library); lines.Scan(); {
		request, _ := parse(lines.Text()) // what is not understood here is for the server to judge
		to, line := library, lines.Text()
		switch {
		case request["cmd"] == "init" && request["pmi_version"] == "1":
			line = "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0"
		case request["cmd"] == "init":
			line = "cmd=response_to_init rc=-1 pmi_version=1 pmi_subversion=1"
		case request["cmd"] == "finalize":
			line = "cmd=finalize_ack"
		default:
			c.library.Store(&library)
			to = c.conn
		}
		if _, err := io.WriteString(to, line+"\n"); err != nil {
			return
		}
	}
}
