#!/usr/bin/env bash
# Posts SIZE bytes to URL with TOKEN, without waiting for a go-ahead, and prints the reply.
head --bytes "$3" /dev/zero |
    curl --silent --show-error --noproxy '*' --header Expect: --oauth2-bearer "$2" --data-binary @- "$1"
