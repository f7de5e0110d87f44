// Posts SIZE bytes to URL with TOKEN, and prints the reply.
package main

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	body := bytes.NewReader(make([]byte, must(strconv.Atoi(os.Args[3]))))
	request := must(http.NewRequest("POST", os.Args[1], body))
	request.Header.Set("Authorization", "Bearer "+os.Args[2])
	must(io.Copy(os.Stdout, must(http.DefaultClient.Do(request)).Body))
}
