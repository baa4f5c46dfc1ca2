"""The parameters of each algorithm, which its estimator and its model share."""

from dataclasses import fields
from typing import Any, ClassVar

from sparktree.errors import ParameterError
from sparktree.learn.settings import Settings
from sparktree.ml import checks
from sparktree.ml.checked import CheckedParams, Parameter
from sparktree.ml.checks import OneOf, OrNone, Positive, Whole

OUTPUTS = ("predictionCol", "probabilityCol", "rawPredictionCol", "leafCol", "reasonCol")
_ROLES = ("labelCol", "weightCol", "foldCol", "validationIndicatorCol")


class TreeParams(CheckedParams):
    _kind: ClassVar[dict[str, Any]]  # the settings that the class itself stands for

    labelCol = Parameter("labelCol", "label", checks.column, "The column to predict.")
    getLabelCol, setLabelCol = labelCol.accessors()
    weightCol = Parameter("weightCol", "", checks.optional_column, "Row weights, none negative.")
    getWeightCol, setWeightCol = weightCol.accessors()
    inputCols = Parameter("inputCols", None, checks.some_columns, "Features; by default, all other columns.")
    getInputCols, setInputCols = inputCols.accessors()
    featuresCol = Parameter(
        "featuresCol", "", checks.optional_column, "One Vector column, in place of inputCols."
    )
    getFeaturesCol, setFeaturesCol = featuresCol.accessors()
    categoricalCols = Parameter("categoricalCols", [], checks.columns, "Numeric columns that are codes.")
    getCategoricalCols, setCategoricalCols = categoricalCols.accessors()

    predictionCol = Parameter(
        "predictionCol", "prediction", checks.optional_column, "Output: the prediction."
    )
    getPredictionCol, setPredictionCol = predictionCol.accessors()
    leafCol = Parameter("leafCol", "", checks.optional_column, "Output: the node where the row stops.")
    getLeafCol, setLeafCol = leafCol.accessors()
    reasonCol = Parameter("reasonCol", "", checks.optional_column, "Output: the row's path, in words.")
    getReasonCol, setReasonCol = reasonCol.accessors()

    seed = Parameter("seed", Settings.seed, Whole(), "Decides the folds of cp='auto'.")
    getSeed, setSeed = seed.accessors()
    describeSplits = Parameter("describeSplits", False, checks.flag, "Keep histograms for the report.")
    getDescribeSplits, setDescribeSplits = describeSplits.accessors()

    maxMemoryInMB = Parameter(
        "maxMemoryInMB", Settings.max_memory_in_mb, Whole(1), "Working memory of one task, and of the driver."
    )
    getMaxMemoryInMB, setMaxMemoryInMB = maxMemoryInMB.accessors()
    maxLocalRows = Parameter("maxLocalRows", None, Whole(0), "A node this small is finished in one place.")
    getMaxLocalRows, setMaxLocalRows = maxLocalRows.accessors()
    stagingDir = Parameter("stagingDir", None, checks.folder, "Holds the fit's working copy of the rows.")
    getStagingDir, setStagingDir = stagingDir.accessors()
    checkpointDir = Parameter("checkpointDir", None, checks.folder, "Lets a killed fit resume.")
    getCheckpointDir, setCheckpointDir = checkpointDir.accessors()

    def settings(self) -> Settings:
        """What a fit is told. Parameters that contradict each other are refused here."""
        known = {each.name for each in fields(Settings)}
        given = {each.field: self.getOrDefault(each) for each in self._parameters() if each.field in known}
        values: dict[str, Any] = {field: None if value == "" else value for field, value in given.items()}
        values |= {"input_cols": self._input_cols(), "output_cols": list(self._columns(OUTPUTS).values())}
        return Settings(**self._kind, **values)

    def _input_cols(self) -> list[str] | None:
        names, vector = self.getInputCols(), self.getFeaturesCol()
        if names and vector:
            raise ParameterError("inputCols and featuresCol both name the features. Set only one of them.")
        features = [vector] if vector else names
        for role, name in self._columns(_ROLES).items():
            if name in (features or ()):
                raise ParameterError(f"Column {name!r} is both {role} and a feature. Give it one role.")
        return features

    def _columns(self, roles: tuple[str, ...]) -> dict[str, str]:
        """The column of each role that has one. No two may share a column."""
        role_of: dict[str, str] = {}
        for role in filter(self.hasParam, roles):
            if (name := self.getOrDefault(role)) in role_of:
                raise ParameterError(
                    f"{role_of[name]} and {role} are both {name!r}. Give each its own column."
                )
            if name:
                role_of[name] = role
        return {role: name for name, role in role_of.items()}


class ClassifierParams(TreeParams):
    probabilityCol = Parameter(
        "probabilityCol", "probability", checks.optional_column, "Output: a Vector of class probabilities."
    )
    getProbabilityCol, setProbabilityCol = probabilityCol.accessors()
    rawPredictionCol = Parameter(
        "rawPredictionCol",
        "rawPrediction",
        checks.optional_column,
        "Output: the same Vector, for Spark's evaluators.",
    )
    getRawPredictionCol, setRawPredictionCol = rawPredictionCol.accessors()
    thresholds = Parameter("thresholds", None, checks.thresholds, "The highest probability / threshold wins.")
    getThresholds, setThresholds = thresholds.accessors()
    classWeight = Parameter("classWeight", None, checks.class_weights, "Multiplies row weights, by class.")
    getClassWeight, setClassWeight = classWeight.accessors()


class C45Params(ClassifierParams):
    _kind: ClassVar = {"algorithm": "c45"}

    maxDepth = Parameter("maxDepth", None, Whole(0), "The most splits on a path; None for no limit.")
    getMaxDepth, setMaxDepth = maxDepth.accessors()
    minInstancesPerNode = Parameter(
        "minInstancesPerNode", 2, Positive(), "The weight that two branches of a split must reach."
    )
    getMinInstancesPerNode, setMinInstancesPerNode = minInstancesPerNode.accessors()
    criterion = Parameter(
        "criterion", Settings.criterion, OneOf(("gain_ratio", "information_gain")), "What ranks the splits."
    )
    getCriterion, setCriterion = criterion.accessors()
    pruning = Parameter("pruning", "error", OneOf(("error", "none")), "Whether to prune by estimated error.")
    getPruning, setPruning = pruning.accessors()
    confidenceFactor = Parameter(
        "confidenceFactor", Settings.confidence_factor, Positive(0.5), "Lower values prune more."
    )
    getConfidenceFactor, setConfidenceFactor = confidenceFactor.accessors()
    subtreeRaising = Parameter("subtreeRaising", True, checks.flag, "Let a branch replace its parent.")
    getSubtreeRaising, setSubtreeRaising = subtreeRaising.accessors()


class CARTParams(TreeParams):
    maxDepth = Parameter("maxDepth", 30, OrNone(Whole(0)), "The most splits on a path; None for no limit.")
    getMaxDepth, setMaxDepth = maxDepth.accessors()
    minInstancesPerNode = Parameter(
        "minInstancesPerNode",
        Settings.min_instances_per_node,
        checks.rows_or_share,
        "The fewest rows in a child; below 1, a share of the rows.",
    )
    getMinInstancesPerNode, setMinInstancesPerNode = minInstancesPerNode.accessors()
    minInstancesPerSplit = Parameter(
        "minInstancesPerSplit",
        Settings.min_instances_per_split,
        Whole(1),
        "A node with fewer rows is a leaf.",
    )
    getMinInstancesPerSplit, setMinInstancesPerSplit = minInstancesPerSplit.accessors()
    maxLeaves = Parameter("maxLeaves", None, Whole(1), "Prune until at most this many leaves are left.")
    getMaxLeaves, setMaxLeaves = maxLeaves.accessors()

    pruning = Parameter(
        "pruning",
        Settings.pruning,
        OneOf(("impurity", "error", "none")),
        "What a split must lower to be kept.",
    )
    getPruning, setPruning = pruning.accessors()
    cp = Parameter("cp", Settings.cp, checks.complexity, "The price of a split; 'auto' validates.")
    getCp, setCp = cp.accessors()
    foldCol = Parameter("foldCol", "", checks.optional_column, "Each row's cross-validation fold.")
    getFoldCol, setFoldCol = foldCol.accessors()
    validationIndicatorCol = Parameter(
        "validationIndicatorCol", "", checks.optional_column, "True for the rows that validate cp."
    )
    getValidationIndicatorCol, setValidationIndicatorCol = validationIndicatorCol.accessors()

    missing = Parameter(
        "missing", Settings.missing, OneOf(("surrogate", "learn")), "How a missing value is routed."
    )
    getMissing, setMissing = missing.accessors()
    maxSurrogates = Parameter(
        "maxSurrogates", Settings.max_surrogates, Whole(0), "Stand-ins kept for each split."
    )
    getMaxSurrogates, setMaxSurrogates = maxSurrogates.accessors()
    monotoneConstraints = Parameter(
        "monotoneConstraints",
        None,
        checks.directions,
        "Features that may only raise (1) or lower (-1) the answer.",
    )
    getMonotoneConstraints, setMonotoneConstraints = monotoneConstraints.accessors()

    def settings(self) -> Settings:
        if self.getFoldCol() and self.getValidationIndicatorCol():
            raise ParameterError("foldCol and validationIndicatorCol both say how to validate. Set only one.")
        return super().settings()


class CARTClassifierParams(CARTParams, ClassifierParams):
    _kind: ClassVar = {"algorithm": "cart"}

    impurity = Parameter("impurity", "gini", OneOf(("gini", "entropy")), "What a split lowers.")
    getImpurity, setImpurity = impurity.accessors()
    priors = Parameter("priors", None, checks.priors, "Each class's share of the population.")
    getPriors, setPriors = priors.accessors()
    lossMatrix = Parameter("lossMatrix", None, checks.losses, "{true class: {predicted class: cost}}.")
    getLossMatrix, setLossMatrix = lossMatrix.accessors()


class CARTRegressorParams(CARTParams):
    _kind: ClassVar = {"algorithm": "cart", "is_regression": True}

    impurity = Parameter("impurity", "variance", OneOf(("variance",)), "What a split lowers.")
    getImpurity, setImpurity = impurity.accessors()
