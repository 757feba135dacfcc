// Makes .i3d a file format of USD.
//
// The Rust library shows a file as the bytes of a .usdc, and decodes a sample when its bytes are read. So USD's own
// reader does all the rest. As with .usdz, that reader is handed a path within a package: shot.i3d[layer.usdc].

#include <pxr/base/tf/diagnostic.h>
#include <pxr/base/tf/registryManager.h>
#include <pxr/base/tf/type.h>
#include <pxr/pxr.h>
#include <pxr/usd/ar/asset.h>
#include <pxr/usd/ar/definePackageResolver.h>
#include <pxr/usd/ar/packageResolver.h>
#include <pxr/usd/ar/packageUtils.h>
#include <pxr/usd/sdf/fileFormat.h>

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <utility>

extern "C" {
struct I3dLayer;
using I3dComplain = void (*)(const char *message);

// Returns null after a complaint.
I3dLayer *i3d_usd_open(const char *path, I3dComplain complain);
uint64_t i3d_usd_size();
// Any thread may call it. After a complaint, the bytes are those of an empty value.
void i3d_usd_read(const I3dLayer *layer, uint64_t offset, void *out, size_t count, I3dComplain complain);
void i3d_usd_close(I3dLayer *layer);
}

PXR_NAMESPACE_OPEN_SCOPE

namespace {

const char *const INNER_LAYER = "layer.usdc";

void Complain(const char *message) { TF_RUNTIME_ERROR("%s", message); }

SdfFileFormatConstPtr Format(const char *id) { return SdfFileFormat::FindById(TfToken(id)); }

class I3dAsset final : public ArAsset {
  public:
    explicit I3dAsset(std::shared_ptr<I3dLayer> layer) : _layer(std::move(layer)) {}

    size_t GetSize() const override { return i3d_usd_size(); }

    size_t Read(void *buffer, size_t count, size_t offset) const override {
        i3d_usd_read(_layer.get(), offset, buffer, count, Complain);
        return count;
    }

    // Without a buffer and a file, USD reads each value when it needs it.
    std::shared_ptr<const char> GetBuffer() const override { return nullptr; }
    std::pair<FILE *, size_t> GetFileUnsafe() const override { return {nullptr, 0}; }

    // The default would copy all bytes. The file stays open, and i3d-gpu replaces a file without writing into it.
    std::shared_ptr<ArAsset> GetDetachedAsset() const override { return std::make_shared<I3dAsset>(_layer); }

  private:
    std::shared_ptr<I3dLayer> _layer;
};

} // namespace

class I3dResolver final : public ArPackageResolver {
  public:
    std::string Resolve(const std::string &, const std::string &packaged) override {
        return packaged == INNER_LAYER ? packaged : std::string();
    }

    std::shared_ptr<ArAsset> OpenAsset(const std::string &package, const std::string &packaged) override {
        I3dLayer *layer = packaged == INNER_LAYER ? i3d_usd_open(package.c_str(), Complain) : nullptr;
        return layer ? std::make_shared<I3dAsset>(std::shared_ptr<I3dLayer>(layer, i3d_usd_close)) : nullptr;
    }

    void BeginCacheScope(VtValue *) override {}
    void EndCacheScope(VtValue *) override {}
};

class I3dFileFormat final : public SdfFileFormat {
  public:
    I3dFileFormat() : SdfFileFormat(TfToken("i3d"), TfToken("1.0"), TfToken("usd"), "i3d") {}

    SdfAbstractDataRefPtr InitData(const FileFormatArguments &arguments) const override {
        return Format("usdc")->InitData(arguments);
    }

    bool CanRead(const std::string &path) const override { return IsSupportedExtension(path); }

    bool Read(SdfLayer *layer, const std::string &path, bool metadataOnly) const override {
        return Format("usdc")->Read(layer, ArJoinPackageRelativePath(path, INNER_LAYER), metadataOnly);
    }

    // These let usdcat and a host's inspectors print the layer.
    bool WriteToString(const SdfLayer &layer, std::string *text, const std::string &comment) const override {
        return Format("usda")->WriteToString(layer, text, comment);
    }

    bool WriteToStream(const SdfSpecHandle &spec, std::ostream &out, size_t indent) const override {
        return Format("usda")->WriteToStream(spec, out, indent);
    }
};

AR_DEFINE_PACKAGE_RESOLVER(I3dResolver, ArPackageResolver);

TF_REGISTRY_FUNCTION(TfType) { SDF_DEFINE_FILE_FORMAT(I3dFileFormat, SdfFileFormat); }

PXR_NAMESPACE_CLOSE_SCOPE
