module tensord/examples

go 1.19
