"""The default predictor's peers, each fitted with balanced classes and tuned inside the training set.

Each takes values, class numbers and fold numbers, and gives cross-validated probabilities for equal priors.
"""

from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit, StratifiedKFold, cross_val_predict
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from .harness import in_r

GLMNET = """
    inner <- integer(length(y)); inner[order(y, runif(length(y)))] <- seq_along(y) %% 5 + 1
    fit <- cv.glmnet(train, y, weights = weights, foldid = inner, alpha = {alpha}, standardize = {alpha} > 0,
                     family = if (nlevels(y) == 2) "binomial" else "multinomial")
    p <- predict(fit, test, s = "lambda.min", type = "response")
    if (nlevels(y) == 2) cbind(1 - p, p) else p[, , 1]
"""
# A ridge fit is the same on the training samples' principal components, and many times quicker.
ROTATE = """
    center <- colMeans(train); sds <- apply(train, 2, sd); sds[sds == 0] <- Inf
    train <- scale(train, center, sds); axes <- svd(train, nu = 0)$v
    train <- train %*% axes; test <- scale(test, center, sds) %*% axes
"""
FOREST = """
    colnames(train) <- colnames(test) <- paste0("g", seq_len(ncol(train)))
    fit <- ranger(x = train, y = y, case.weights = weights, probability = TRUE, min.node.size = 1, num.threads = 1)
    predict(fit, test, num.threads = 1)$predictions[, levels(y)]
"""


def in_folds(package, fit, x, labels, fold):
    """Run R code, which sees `train`, `y`, `weights` and `test`, in each fold. Gives a `Timed`."""
    loop = f"""
        set.seed(0); out <- matrix(0, nrow(x), max(labels) + 1)
        for (k in unique(fold)) out[fold == k, ] <- suppressWarnings(local({{
            train <- x[fold != k, ]; test <- x[fold == k, ]; y <- factor(labels[fold != k])
            weights <- length(y) / nlevels(y) / tabulate(y)[y]
            {fit}
        }}))
    """
    timed = in_r(f"suppressMessages(library({package}))", loop, "t(out)", x=x, labels=labels, fold=fold)
    timed.value = timed.value.reshape(len(labels), -1)
    return timed


def logistic(x, labels, fold):
    model = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=1000))
    return cross_val_predict(model, x, labels, cv=PredefinedSplit(fold), method="predict_proba")


def shrunken_centroids(x, labels, fold):
    grid, inner = {"shrink_threshold": [None, 0.5, 1, 1.5, 2, 3, 4]}, StratifiedKFold(3, shuffle=True, random_state=0)
    model = GridSearchCV(NearestCentroid(), grid, scoring="balanced_accuracy", cv=inner)
    return cross_val_predict(model, x, labels, cv=PredefinedSplit(fold), method="predict_proba")


PEERS = {
    "elastic_net": lambda *task: in_folds("glmnet", GLMNET.format(alpha=0.5), *task).value,
    "glmnet_ridge": lambda *task: in_folds("glmnet", ROTATE + GLMNET.format(alpha=0), *task).value,
    "weighted_forest": lambda *task: in_folds("ranger", FOREST, *task).value,
    "logistic": logistic,
    "shrunken_centroids": shrunken_centroids,
}
