// Stores a table in tensord, and a program that finds the rows that have the largest dot product
// with a query. Then it calls the program.
//
//	TENSORD_URL=http://127.0.0.1:8080 TENSORD_TOKEN=... go run main.go
package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

const tableName, rows, columns = "items/spring sale", 1000, 4

// Longer than the server's own limit of 60 s, so that its error arrives first.
var client = &http.Client{Timeout: 70 * time.Second}

// A problem is an error reply. Match on Code; Detail is for people.
type problem struct{ Code, Detail string }

func (p *problem) Error() string { return p.Code + ": " + p.Detail }

// call sends a request, and decodes the JSON of its reply into reply, unless that is nil.
func call(method, path, contentType string, body []byte, reply any) error {
	server := strings.TrimRight(os.Getenv("TENSORD_URL"), "/")
	if server == "" {
		server = "http://127.0.0.1:8080"
	}
	request, err := http.NewRequest(method, server+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", contentType)
	if token := os.Getenv("TENSORD_TOKEN"); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("no reply from %s: %w", server, err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body) // to its end, so that the connection is used again
	if err == nil && response.StatusCode >= 300 {
		refusal := &problem{}
		if json.Unmarshal(text, refusal) != nil || refusal.Code == "" { // a proxy's, perhaps
			return fmt.Errorf("HTTP %d: %s", response.StatusCode, text)
		}
		return refusal
	}
	if err != nil || reply == nil {
		return err
	}
	return json.Unmarshal(text, reply)
}

// storeSearch stores a program, which any client can then call by sending only a query.
func storeSearch(session string) error {
	program, err := json.Marshal(map[string]any{
		"parameters": map[string]any{
			"query": map[string]any{"dtype": "float32", "shape": []int{columns}},
		},
		"steps": []map[string]any{
			{"op": "matmul", "input": tableName, "other": "query", "as": "scores"},
			{"op": "topk", "input": "scores", "k": 3, "as": []string{"best", "ids"}},
		},
		"return": []string{"best", "ids"},
	})
	if err != nil {
		return err
	}
	return call("PUT", session+"/programs/search", "application/json", program, nil)
}

// search calls the stored program, and prints the three best rows.
func search(session string, query []float32) error {
	body, err := json.Marshal(map[string]any{"inputs": map[string]any{"query": query}})
	if err != nil {
		return err
	}
	var reply struct {
		Results struct {
			Best struct{ Data []float32 }
			IDs  struct{ Data []int64 }
		}
	}
	if err := call("POST", session+"/programs/search", "application/json", body, &reply); err != nil {
		return err
	}
	for i, id := range reply.Results.IDs.Data {
		fmt.Printf("row %d scores %.4f\n", id, reply.Results.Best.Data[i])
	}
	return nil
}

func uploadAndSearch(session string) error {
	table := make([]float32, rows*columns) // row after row
	for i := range table {
		table[i] = float32(i*i%10007) / 10007
	}
	var raw bytes.Buffer
	if err := binary.Write(&raw, binary.LittleEndian, table); err != nil {
		return err
	}
	path := fmt.Sprintf("%s/tensors/%s?dtype=float32&shape=%d,%d",
		session, url.PathEscape(tableName), rows, columns)
	if err := call("PUT", path, "application/octet-stream", raw.Bytes(), nil); err != nil {
		return err
	}
	if err := storeSearch(session); err != nil {
		return err
	}
	if err := search(session, []float32{0.5, -1, 0.25, 2}); err != nil {
		return err
	}

	err := search(session, []float32{0.5, -1})
	var refusal *problem
	if errors.As(err, &refusal) && refusal.Code == "invalid_shape" {
		fmt.Println("a query of the wrong length is refused:", refusal.Code)
		return nil
	}
	return err
}

func main() {
	log.SetFlags(0)
	var created struct{ Name string }
	settings := []byte(`{"ttl_seconds": 600}`) // in case this process dies before it cleans up
	if err := call("POST", "/v1/sessions", "application/json", settings, &created); err != nil {
		log.Fatal(err)
	}
	session := "/v1/sessions/" + url.PathEscape(created.Name)
	failure := uploadAndSearch(session)
	if err := call("DELETE", session, "application/json", nil, nil); failure == nil {
		failure = err
	}
	if failure != nil {
		log.Fatal(failure)
	}
}
