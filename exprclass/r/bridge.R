# R's side of the bridge. Objects cross in R's serialization format, so that Python reads them just as it reads files.
# Only numeric matrices go apart, straight from one memory to the other.
local({
  has_package <- function(name) suppressPackageStartupMessages(requireNamespace(name, quietly = TRUE))

  is_a <- function(x, class) isS4(x) && methods::is(x, class)

  restore <- function(bytes, buffers = list()) unserialize(bytes, refhook = function(i) buffers[[as.integer(i)]])

  is_buffer <- function(x) is.matrix(x) && !is.object(x) && typeof(x) %in% c("double", "integer", "logical")

  stubs <- function(assays) {
    for (i in seq_along(assays)) {
      if (is_buffer(assays[[i]])) {
        assays[[i]] <- structure(list(i, typeof(assays[[i]]), attributes(assays[[i]])), class = "exprclass_stub")
      }
    }
    assays
  }

  hollow_eset <- function(x) {
    store <- attr(x, "assayData")
    assays <- as.list(store, all.names = TRUE)
    hollow <- stubs(assays)
    if (is.environment(store)) {
      hollow <- list2env(hollow, parent = emptyenv())
      if (environmentIsLocked(store)) lockEnvironment(hollow)
    }
    attr(x, "assayData") <- hollow
    list(x, assays)
  }

  # Only R can compute a delayed matrix, or load one from its file.
  realized <- function(assay) {
    if (is_a(assay, "sparseMatrix")) {
      methods::as(methods::as(methods::as(assay, "dMatrix"), "generalMatrix"), "CsparseMatrix")
    } else if (isS4(assay) && length(dim(assay)) == 2) {
      DelayedArray::DelayedArray(as.matrix(assay))
    } else {
      assay
    }
  }

  hollow_summarized <- function(x) {
    assays <- lapply(SummarizedExperiment::assays(x, withDimnames = FALSE), realized)
    attr(x, "assays") <- stubs(assays)
    list(x, assays)
  }

  hollow_list <- function(x) {
    parts <- unclass(x)
    hollow <- stubs(parts)
    attributes(hollow) <- attributes(x)
    list(hollow, parts)
  }

  # Gives the serialized object, with stubs in place of its matrices, and those matrices.
  pack <- function(x) {
    parts <- if (is_a(x, "ExpressionSet")) {
      hollow_eset(x)
    } else if (is_a(x, "SummarizedExperiment")) {
      hollow_summarized(x)
    } else if (is_buffer(x)) {
      list(stubs(list(x))[[1]], list(x))
    } else if (typeof(x) == "list" && !is.data.frame(x)) {
      hollow_list(x)
    } else {
      list(x, list())
    }
    # Format 2 spells out the vectors that R keeps in compact forms.
    list(serialize(parts[[1]], NULL, xdr = FALSE, version = 2), lapply(seq_along(parts[[2]]), function(i) parts[[2]][[i]]))
  }

  environment()
}, envir = new.env(parent = baseenv()))
