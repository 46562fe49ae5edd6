package pmi

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"
)

// serve answers like a server that orders fields its own way, omits rc and cuts long values short.
func serve(conn net.Conn) {
	values := map[string]string{}
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		request, _ := parse(lines.Text())
		if request["cmd"] == "put" {
			values[request["key"]] = request["value"][:min(len(request["value"]), 600)]
		}
		_, _ = fmt.Fprintln(conn, map[string]string{
			"init":           "pmi_version=1 rc=0 cmd=response_to_init",
			"get_my_kvsname": "cmd=my_kvsname kvsname=job",
			"put":            "cmd=put_result rc=0 msg=success",
			"barrier_in":     "cmd=barrier_out",
			"get":            "cmd=get_result value=" + values[request["key"]] + " msg=success",
		}[request["cmd"]])
	}
}

func TestLongValuesSurviveAServerThatCutsThem(t *testing.T) {
	ours, theirs := net.Pipe()
	defer func() { _ = ours.Close() }()
	go serve(theirs)
	client, err := Connect(t.Context(), ours, 0)
	if err != nil {
		t.Fatal(err)
	}
	data := bytes.Repeat([]byte("a=b \n\x00\xff"), 500)
	if got, err := client.Broadcast(t.Context(), data); err != nil || !bytes.Equal(got, data) {
		t.Errorf("got %d of %d bytes, error %v", len(got), len(data), err)
	}
}

func TestALateReplyIsNotTakenForTheNextOne(t *testing.T) {
	ours, theirs := net.Pipe()
	defer func() { _ = ours.Close() }()
	first, giveUp := context.WithCancel(t.Context())
	go func() {
		lines := bufio.NewScanner(theirs)
		lines.Scan()
		giveUp()
		lines.Scan()
		_, _ = io.WriteString(theirs, "cmd=lookup_result rc=-1\ncmd=lookup_result port=here\n")
	}()
	client := &Client{conn: ours, replies: make(chan reply, 1), broken: make(chan struct{})}
	go client.read()
	client.Present(first, 0)
	if !client.Present(t.Context(), 1) {
		t.Error("rank 1 got the answer about rank 0")
	}
}

type script struct {
	io.Reader
	io.Writer
}

func (script) Close() error { return nil }

func FuzzServerReplies(f *testing.F) {
	greeting := "cmd=response_to_init rc=0\ncmd=my_kvsname kvsname=k\ncmd=barrier_out\n"
	for _, seed := range []string{
		"", "=\n", "cmd=\n", "cmd=response_to_init rc=-1\n", "HTTP/1.1 400 Bad Request\r\n", strings.Repeat("x", 2*maxLine),
		greeting + "cmd=get_result value=1\ncmd=get_result value=6869\n",
		greeting + "cmd=get_result value=99999999999\n",
		greeting + "cmd=get_result value=-1\n",
		greeting + "cmd=barrier_out\ncmd=barrier_out\ncmd=barrier_out\n",
		greeting + "cmd=get_result value=1\ncmd=get_result value=zz\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, replies string) {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		client, err := Connect(ctx, script{strings.NewReader(replies), io.Discard}, 1)
		if err != nil {
			return
		}
		if !strings.Contains(replies, "cmd=response_to_init") {
			t.Errorf("connected to a server that only said %q", replies)
		}
		if data, _ := client.Broadcast(ctx, nil); len(data) > len(replies)/2 {
			t.Errorf("%d bytes came out of %d", len(data), len(replies))
		}
	})
}
