// Keeps a durable table of page views in tensord. Any number of copies may run at once, and each
// view is counted exactly once, through lost replies and restarts of the server.
//
//	TENSORD_URL=http://127.0.0.1:8080 TENSORD_TOKEN=... go run main.go
//
// Every run adds to the totals. To start again, DELETE /v1/sessions/page-views.
package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"
)

const (
	session   = "/v1/sessions/page-views"
	pages     = 1000
	workers   = 4
	batches   = 10 // for each worker
	batchSize = 250
)

type object = map[string]any

// A problem is an error reply. Match on Code; Detail is for people.
type problem struct {
	Code, Detail string
	status       int
	retryAfter   time.Duration
}

func (p *problem) Error() string { return p.Code + ": " + p.Detail }

// A client is safe for use by several goroutines.
type client struct {
	http       *http.Client
	url, token string
	patience   time.Duration
}

func newClient(patience time.Duration) *client {
	url := strings.TrimRight(os.Getenv("TENSORD_URL"), "/")
	if url == "" {
		url = "http://127.0.0.1:8080"
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = workers // the default keeps only two
	// A reply that never comes must not use up all the patience.
	attempts := &http.Client{Transport: transport, Timeout: 10 * time.Second}
	return &client{attempts, url, os.Getenv("TENSORD_TOKEN"), patience}
}

// send makes one attempt, and returns the body of the reply.
func (c *client) send(ctx context.Context, method, path, key string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", key)
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("no reply from %s: %w", c.url, err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode < 300 {
		return text, err
	}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After")) // 0 if there is none
	refusal := &problem{status: response.StatusCode, retryAfter: time.Duration(seconds) * time.Second}
	if json.Unmarshal(text, refusal) != nil || refusal.Code == "" { // a proxy's, perhaps
		refusal.Code, refusal.Detail = fmt.Sprint("HTTP ", response.StatusCode), string(text)
	}
	return nil, refusal
}

// call repeats a request until it has a definite answer, which it decodes into reply, unless that
// is nil. Every attempt has the same key and the same bytes, so a write is applied only once.
func (c *client) call(method, path string, request object, reply any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	key := make([]byte, 16)
	if _, err := rand.Read(key); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), c.patience)
	defer cancel()
	for pause := 20 * time.Millisecond; ; {
		text, err := c.send(ctx, method, path, hex.EncodeToString(key), body)
		if err == nil && reply != nil {
			return json.Unmarshal(text, reply)
		} else if err == nil {
			return nil
		}
		wait := pause
		var refusal *problem
		if errors.As(err, &refusal) {
			// A load balancer reports a lost reply as 502 or 504.
			if refusal.status < 502 || refusal.status > 504 {
				return err
			}
			wait += refusal.retryAfter
		}
		select {
		case <-time.After(wait):
			log.Print("retrying after: ", err)
		case <-ctx.Done():
			return fmt.Errorf("gave up after %v, so a write may or may not count: %w", c.patience, err)
		}
		if pause < time.Second {
			pause *= 2
		}
	}
}

// create makes the table unless it exists, and reports whether it did. The condition and the write
// are one atomic step, so a process that starts second cannot zero the first one's counts.
func create(c *client) (bool, error) {
	if err := c.call("PUT", session, object{"durable": true}, nil); err != nil {
		return false, err
	}
	err := c.call("POST", session+"/run", object{
		"if":    object{"views": nil},
		"steps": []object{{"op": "zeros", "shape": []int{pages}, "dtype": "int64", "out": "views"}},
	}, nil)
	var refusal *problem
	if errors.As(err, &refusal) && refusal.Code == "precondition_failed" {
		return false, nil
	}
	return err == nil, err
}

// count sends one worker's share of some made-up traffic, in which low pages are the popular ones.
func count(c *client, worker int) error {
	for batch := 0; batch < batches; batch++ {
		viewed := make([]int, batchSize) // a page counts as often as it is listed
		for i := range viewed {
			view := (worker*batches+batch)*batchSize + i
			viewed[i] = view % (1 + view%997)
		}
		increment := object{"input": "views", "dim": 0, "index": viewed, "source": 1}
		if err := c.call("POST", session+"/ops/index_add_", increment, nil); err != nil {
			return err
		}
	}
	return nil
}

// report prints the most viewed pages and the total, which one program reads as of one moment.
func report(c *client) error {
	// Decoded into `any`, a count would be a float64, and rounded beyond 2^53.
	var reply struct {
		Results struct {
			Counts, Pages struct{ Data []int64 }
			Total         struct{ Data int64 }
		}
	}
	err := c.call("POST", session+"/run", object{
		"steps": []object{
			{"op": "topk", "input": "views", "k": 3, "as": []string{"counts", "pages"}},
			{"op": "sum", "input": "views", "as": "total"},
		},
		"return": []string{"counts", "pages", "total"},
	}, &reply)
	if err != nil {
		return err
	}
	for i, page := range reply.Results.Pages.Data {
		fmt.Printf("page %d has %d views\n", page, reply.Results.Counts.Data[i])
	}
	fmt.Printf("%d views in all\n", reply.Results.Total.Data)
	return nil
}

func main() {
	log.SetFlags(0)
	// The server keeps a key for an hour, after which a repeat would count twice.
	patience := flag.Duration("patience", 30*time.Second, "how long to retry a request; under 1h")
	flag.Parse()
	c := newClient(*patience)

	created, err := create(c)
	if err != nil {
		log.Fatal(err)
	}
	if created {
		fmt.Println("created the table")
	}
	results := make(chan error)
	for worker := 0; worker < workers; worker++ {
		go func(worker int) { results <- count(c, worker) }(worker)
	}
	for worker := 0; worker < workers; worker++ {
		if err := <-results; err != nil {
			log.Fatal(err)
		}
	}
	if err := report(c); err != nil {
		log.Fatal(err)
	}
}
