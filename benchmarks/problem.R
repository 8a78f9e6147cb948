# Read the problem in the folder of raw arrays that the command line names, and time a solver on it.
suppressMessages(library(glmnet))
args <- commandArgs(TRUE)
file <- function(name) file.path(args[1], name)
doubles <- function(name) readBin(file(name), "double", file.size(file(name)) / 8)
shape <- as.integer(args[2:3])

X <- if (file.exists(file("indptr"))) {
  sparseMatrix(i = doubles("indices"), p = doubles("indptr"), x = doubles("data"),
               dims = shape, index1 = FALSE)
} else {
  matrix(doubles("data"), shape[1], shape[2])
}
y <- doubles("y")

# The median CPU time of three batches, as in timing.py. R's clock ticks in milliseconds.
timed <- function(solve) {
  seconds <- c()
  while (length(seconds) < 3 && sum(seconds) < 4) {
    start <- sum(proc.time()[1:2])
    count <- 0
    while ((spent <- sum(proc.time()[1:2]) - start) < 0.2) {
      fit <- suppressWarnings(solve())
      count <- count + 1
    }
    seconds <- c(seconds, spent / count)
  }
  cat(median(seconds))
  fit
}
