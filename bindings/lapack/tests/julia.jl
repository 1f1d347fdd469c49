# Checks that Julia's linear algebra runs on the drop-in, and gives what it gives on its own LAPACK.
#
#     julia bindings/lapack/tests/julia.jl target/debug/libtilework_lapack.so
using Libdl, LinearAlgebra, Random, Test

function results(T, n)
    random = Xoshiro(7)
    a, b, tall = randn(random, T, n, n), randn(random, T, n, 3), randn(random, T, 2n, n)
    definite, indefinite = Hermitian(a'a + n * I), Hermitian(a + a')
    singular = copy(a)
    singular[:, 3] .= 0
    [
        "cholesky" => () -> (cholesky(definite) \ b, inv(cholesky(definite))),
        "cholesky" => () -> cholesky(definite, RowMaximum()).p,
        "cholesky" => () -> cholesky(indefinite; check=false).info,
        "lu" => () -> (lu(a).p, lu(a + n * I) \ b, inv(a + n * I), lu(singular; check=false).info),
        "ldl" => () -> (bunchkaufman(indefinite).p, bunchkaufman(definite) \ b),
        "qr" => () -> (LAPACK.geqrf!(copy(tall))..., LAPACK.gels!('N', copy(tall), [b; b])[2]),
        "qr-pivoted" => () -> (qr(tall, ColumnNorm()).p, tall \ [b; b]),
        "eigh" => () -> (eigvals(indefinite), eigvals(indefinite, 2:5), Matrix(eigen(indefinite))),
        "eigh" => () -> eigvals(indefinite, definite),
        "svd" => () -> (svdvals(tall), pinv(tall)),
    ]
end

cases() = [case for T in (Float64, ComplexF64), n in (5, 150) for case in results(T, n)]

const theirs = [run() for (_, run) in cases()]
ENV["TILEWORK_VERBOSE"] = "1"
const drop_in = dlopen(abspath(only(ARGS)))
for name in BLAS.get_config().exported_symbols
    address = dlsym(drop_in, name * "64_"; throw_error=false)
    isnothing(address) || BLAS.lbt_set_forward(name, address, :ilp64)
end

@testset "Julia $VERSION on the drop-in" begin
    for ((routine, run), expected) in zip(cases(), theirs)
        mktemp() do path, log
            found = redirect_stderr(run, log)
            @test all(isapprox.(found, expected; rtol=1e-8))
            @test occursin("tilework: $routine ", read(path, String))
        end
    end
end
