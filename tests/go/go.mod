module braze/tests/go

go 1.18
