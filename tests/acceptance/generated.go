//go:build ignore

// Uses the client that test_openapi.py generates beside a copy of this file.
package main

import (
	"context"
	"fmt"
	"os"

	api "trial/made"
)

func must[T any](value T, _ any, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func main() {
	settings := api.NewConfiguration()
	settings.Servers = api.ServerConfigurations{{URL: os.Args[1]}}
	client, ctx := api.NewAPIClient(settings), context.Background()

	total := must(client.OpsAPI.OpSum(ctx).SumRequest(*api.NewSumRequest([]float64{0.1, 0.2})).Execute())
	fmt.Println(total.Dtype, total.Data)

	name := must(client.SessionsAPI.CreateSession(ctx).Settings(api.Settings{}).Execute()).Name
	eye := api.NewSessionEyeRequest(2)
	eye.SetOut("x")
	fmt.Println(must(client.SessionOpsAPI.SessionOpEye(ctx, name).SessionEyeRequest(*eye).Execute()).Descriptor.Shape)

	top := *api.NewSessionTopkRequest("x", 1)
	best := must(client.SessionOpsAPI.SessionOpTopk(ctx, name).SessionTopkRequest(top).Execute())
	fmt.Println(best.Indices.Tensor.Data)
}
