# Time glmnet on the problem in a folder of raw arrays, and write its coefficients there.
# Usage: Rscript glmnet.R FOLDER ROWS COLUMNS THRESH FAMILY
suppressMessages(library(glmnet))
stopifnot(packageVersion("glmnet") >= "5.0")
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
alphas <- doubles("alphas")
if (args[5] == "cox") y <- survival::Surv(y[1:shape[1]], y[-(1:shape[1])])

# Without this, glmnet ends the grid once the fit stops improving.
glmnet.control(fdev = 0, devmax = 1)
seconds <- c()
while (length(seconds) < 2 || (sum(seconds) < 2 && length(seconds) < 15)) {
  start <- Sys.time()
  fit <- suppressWarnings(glmnet(X, y, family = args[5], lambda = alphas, intercept = FALSE,
                                 standardize = FALSE,
                                 control = list(thresh = as.numeric(args[4]), maxit = 1e8)))
  seconds <- c(seconds, as.numeric(Sys.time() - start, units = "secs"))
}
writeBin(as.vector(as.matrix(fit$beta)), file("coefs"))
cat(min(seconds))
